package outside

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside/reach"
	"github.com/ordo-bus/ordo/internal/problem"
)

// commandLine is a command's arguments, and the variables that carry data into its script.
//
// No value is ever written into a script. The script names a variable in its
// place, and a shell does not read what a variable expands to as code.
type commandLine struct{ arguments, variables []string }

const shellOptions = `(\x00[-+][a-z]*[oO]\x00\w+|\x00[-+][\w-]*)*`

// beforeScript matches arguments, joined by NUL, that end with a shell and its -c.
var beforeScript = regexp.MustCompile(`(^|[\x00/\\])(ba|da|a|k|z)?sh(\.exe)?` + shellOptions + `\x00-[a-z]*c[a-z]*` + shellOptions + `$`)

func buildCommand(elements []*expr.Template, useShell bool, scope *expr.Scope) (commandLine, error) {
	var c commandLine
	var budget node.Budget
	for i, element := range elements {
		if element.IsConstant() {
			c.arguments = append(c.arguments, element.String())
			continue
		}
		isWholeScript := useShell && i == 0 && strings.ContainsAny(placeholderPattern.ReplaceAllString(element.String(), ""), " \t\n")
		var escape func(before, value string) string
		if isWholeScript || !element.IsLone() && beforeScript.MatchString(strings.Join(c.arguments, "\x00")) {
			escape = c.refer
		}
		text, err := element.Escaped(scope, escape)
		if err = cmp.Or(err, budget.Spend(len(text), "the arguments")); err != nil {
			return c, err
		}
		if useShell && !isWholeScript {
			text = c.refer(strings.Join(c.arguments, " "), text)
		}
		c.arguments = append(c.arguments, text)
	}
	if useShell {
		c.arguments = []string{"sh", "-c", strings.Join(c.arguments, " ")}
	}
	return c, nil
}

// refer returns what stands for a value as one word, at the end of this much script.
func (c *commandLine) refer(script, value string) string {
	name := "ORDO_ARG_" + strconv.Itoa(len(c.variables)+1)
	c.variables = append(c.variables, name+"="+value)
	switch openQuote(script) {
	case '"':
		return "${" + name + "}"
	case '\'':
		return `'"${` + name + `}"'`
	case arithmetic:
		// Here some shells do run what a variable holds, so only a number gets in.
		if _, err := strconv.ParseInt(value, 10, 64); err != nil {
			return "${ORDO_NO_NUMBER?a placeholder in arithmetic must be a whole number}"
		}
		return "${" + name + "}"
	}
	return `"${` + name + `}"`
}

const arithmetic = '+'

// openQuote returns the innermost quote, bracket or arithmetic that is open at the end of a script, or 0.
func openQuote(script string) byte {
	open := []byte{0}
	for i := 0; i < len(script); i++ {
		switch c, inner := script[i], open[len(open)-1]; {
		case c == inner && c != arithmetic && c != 0:
			open = open[:len(open)-1]
		case inner == '\'':
		case c == '\\':
			i++
		case c == ')' && inner == arithmetic:
			open = open[:len(open)-1]
		case c == '(' && inner == arithmetic:
			open = append(open, arithmetic)
		case c == '(' && (inner != '"' || script[i-1] == '$'):
			if open = append(open, ')'); strings.HasPrefix(script[i:], "((") {
				open = append(open, arithmetic)
				i++
			}
		case c == '`', inner != '"' && inner != arithmetic && (c == '"' || c == '\''):
			open = append(open, c)
		case c == '#' && inner != '"' && inner != arithmetic && (i == 0 || script[i-1] <= ' '):
			i += strings.IndexByte(script[i:]+"\n", '\n')
		}
	}
	return open[len(open)-1]
}

// listsExecutables reports whether only listed programs may run.
func (p *Policy) listsExecutables() bool {
	return (p.onServer || len(p.Executables) > 0) && !slices.Contains(p.Executables, reach.Any)
}

func (p *Policy) checkExecutable(program string) *problem.Problem {
	if p.listsExecutables() && !slices.Contains(p.Executables, program) {
		return problem.New(problem.Forbidden, "the program %s is not in plugins.allowed-executables", program).
			Fix("add it to that setting, spelled as the command has it, or set it to * to allow any")
	}
	return nil
}

// loadsCode matches the variables by which a listed program could be made to run another.
var loadsCode = regexp.MustCompile(`(?i)^(PATH|PATHEXT|COMSPEC|HOME|IFS|ENV|BASH_.*|SHELLOPTS|PS4|CDPATH|ZDOTDIR|LD_.*|DYLD_.*|GCONV_PATH|GLIBC_TUNABLES|` +
	`NODE_(OPTIONS|PATH)|PYTHON(PATH|HOME|STARTUP)|PERL5?(OPT|LIB)|RUBY(OPT|LIB)|CLASSPATH|.*JAVA.*_OPTIONS|GIT_(SSH.*|EXEC_PATH|CONFIG.*))$`)

func (p *Policy) checkVariableName(name string) (cause, mend string) {
	switch {
	case name == "" || strings.ContainsAny(name, "=\x00"):
		return "cannot name a variable", "use letters, digits and _"
	case p.listsExecutables() && loadsCode.MatchString(name):
		return "could make a listed program run another", "remove it, or set plugins.allowed-executables to *"
	}
	return "", ""
}

// inheritedVariables are the process's own, less Ordo's secrets, keys and settings.
func inheritedVariables() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		prefix, rest, _ := strings.Cut(name, "_")
		return (prefix == "ORDO" || prefix == "YUKTA") && !strings.HasPrefix(rest, "VAR_") && rest != "SERVER"
	})
}

// messageVariables are those of inputMode ENV.
func messageVariables(call node.Call) ([]string, error) {
	payload, err := payloadText(call)
	entries := []string{"PAYLOAD=" + payload}
	spell := strings.NewReplacer(".", "_", "=", "_", "\x00", "_")
	for key, value := range call.Scope().Metadata().Members() {
		entries = append(entries, fmt.Sprintf("METADATA_%s=%s", spell.Replace(strings.ToUpper(key)), textOrJSON(value)))
	}
	var variables []string
	for _, entry := range entries {
		variables = append(variables, "YUKTA_"+entry, "ORDO_"+entry)
	}
	return variables, err
}

// isBatchFile reports whether Windows would hand the arguments to cmd.exe, which reads them as code.
func isBatchFile(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return runtime.GOOS == "windows" && (extension == ".bat" || extension == ".cmd")
}
