package outside

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/message"
)

// Each of these scripts prints the value, and each of the shells prints what the script at its @ does.
var (
	printers = []string{`printf %s ${payload}`, `printf %s "${payload}"`, `printf %s '${payload}'`, `printf %s ''"${payload}"''`}
	shells   = []string{
		`printf %s "$( @ )"`, `( @ )`, "# it's \"\n@", `: "it's (" '"\' \' \"; @`, `: $((1 + (2))) a#'b'; @`, `v=$( @ ); printf %s "$v"`, ": `: ')'`; @",
	}
)

// However deep in a script a value is placed, the script does not depend on it, and sh takes it as one word.
func FuzzAValueStaysOneWordOfAScript(f *testing.F) {
	sh, missing := exec.LookPath("sh")
	for i, seed := range []string{"a  b *", `'"\`, "$(echo no) `echo no`", "; echo no #", "${HOME}\n-n", "", ")"} {
		f.Add(seed, []byte{byte(i), byte(i + 1)}, uint8(i))
	}
	f.Fuzz(func(t *testing.T, value string, layers []byte, printer uint8) {
		openQuote(value) // as a script it is only scanned, never run

		script := printers[int(printer)%len(printers)]
		for _, layer := range layers[:min(len(layers), 4)] {
			script = strings.Replace(shells[int(layer)%len(shells)], "@", script, 1)
		}
		template, err := expr.CompileTemplate(script)
		if err != nil {
			t.Fatal(err)
		}
		build := func(value string) commandLine {
			m := message.New(message.Topic{}, message.JSON(expr.AppendJSONString(nil, value)))
			var scope expr.Scope
			scope.SetMessage(&m)
			line, err := buildCommand([]*expr.Template{template}, true, &scope)
			if err != nil {
				t.Fatal(err)
			}
			return line
		}
		// No variable holds a NUL, and $( ) takes line breaks off the end.
		value = strings.TrimRight(strings.ReplaceAll(strings.ToValidUTF8(value[:min(len(value), 4096)], "?"), "\x00", ""), "\n")
		line := build(value)
		if !slices.Equal(line.arguments, build("plain").arguments) {
			t.Fatalf("%q got into the script: %q", value, line.arguments)
		}
		if missing != nil {
			t.Skip("there is no sh to run the script")
		}
		command := exec.CommandContext(t.Context(), sh, line.arguments[1:]...)
		command.Env = line.variables
		if printed, err := command.Output(); err != nil || string(printed) != value {
			t.Errorf("%q printed %q for %q (%v)", line.arguments, printed, value, err)
		}
	})
}
