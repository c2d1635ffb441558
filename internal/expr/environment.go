package expr

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

// Environment is where ${env.X}, ${sys.x} and secrets come from. A nil
// Environment reads the process's variables.
type Environment struct {
	// Lookup reads an environment variable. Nil means os.LookupEnv.
	Lookup func(name string) (value string, found bool)
}

// spellings are the prefixes of Ordo's variables, in the order they are tried.
var spellings = []string{"ORDO_", "YUKTA_"}

var (
	sensitiveWords = []string{"PASSWORD", "PASSWD", "SECRET", "TOKEN", "CREDENTIAL", "PRIVATE", "KEY"}
	openVariables  = []string{"HOME", "USER", "LANG", "TZ", "HOSTNAME", "PWD", "PATH"}
)

// builtInProperties are the Java system properties that may always be read.
var builtInProperties = map[string]func(*Environment) string{
	"user.name":      func(e *Environment) string { return e.first("USER", "USERNAME") },
	"user.home":      func(e *Environment) string { return e.first("HOME", "USERPROFILE") },
	"user.timezone":  func(e *Environment) string { return e.first("TZ") },
	"user.dir":       func(*Environment) string { dir, _ := os.Getwd(); return dir }, // absent if unknown
	"os.name":        func(*Environment) string { return javaOSName() },
	"java.version":   func(*Environment) string { return "" },
	"file.separator": func(*Environment) string { return string(os.PathSeparator) },
	"path.separator": func(*Environment) string { return string(os.PathListSeparator) },
	"line.separator": func(*Environment) string {
		if runtime.GOOS == "windows" {
			return "\r\n"
		}
		return "\n"
	},
}

func javaOSName() string {
	if runtime.GOOS == "darwin" {
		return "Mac OS X"
	}
	return strings.ToUpper(runtime.GOOS[:1]) + runtime.GOOS[1:]
}

func (e *Environment) lookup(name string) (string, bool) {
	if e == nil || e.Lookup == nil {
		return os.LookupEnv(name)
	}
	return e.Lookup(name)
}

func (e *Environment) first(names ...string) string {
	for _, name := range names {
		if value, found := e.lookup(name); found {
			return value
		}
	}
	return ""
}

func errSensitive(name string) *Error {
	upper := strings.ToUpper(name)
	for _, word := range sensitiveWords {
		if strings.Contains(upper, word) {
			return newError(BlockedVariable, "%s is blocked, because its name holds %s", name, word).
				fix("set it as ORDO_SECRET_<NAME> and write ${decrypted:name}")
		}
	}
	return nil
}

// admit refuses a name that is neither open to all nor listed by the operator.
func (e *Environment) admit(name string, open bool) error {
	if err := errSensitive(name); err != nil {
		return err
	}
	if open {
		return nil
	}
	for _, prefix := range spellings {
		for listed := range strings.SplitSeq(e.first(prefix+"VARIABLES_ALLOWED"), ",") {
			if listed = strings.TrimSpace(listed); listed == name && listed != "" {
				return nil
			}
		}
	}
	return newError(BlockedVariable, "%s is not among the variables that a workflow may read", name).
		fix("use an environment variable whose name starts with ORDO_VAR_, or is listed in ORDO_VARIABLES_ALLOWED")
}

func (e *Environment) variable(name string) (Value, error) {
	open := strings.HasPrefix(name, "ORDO_VAR_") || strings.HasPrefix(name, "YUKTA_VAR_") || slices.Contains(openVariables, name)
	if err := e.admit(name, open); err != nil {
		return Value{}, err
	}
	if value, found := e.lookup(name); found {
		return String(value), nil
	}
	return Value{}, nil
}

func (e *Environment) property(name string) (Value, error) {
	builtIn := builtInProperties[name]
	open := strings.HasPrefix(name, "ordo.var.") || strings.HasPrefix(name, "yukta.var.") || builtIn != nil
	if err := e.admit(name, open); err != nil {
		return Value{}, err
	}
	if builtIn != nil {
		return optional(builtIn(e)), nil
	}
	return Value{}, nil
}

// variableSpelling upper-cases a name, and turns all but ASCII letters and digits into _.
func variableSpelling(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' || isDigit(r) {
			return r
		}
		return '_'
	}, strings.ToUpper(name))
}

// checkSecretName keeps a name from spelling its way into another session's
// secrets, which __ sets apart.
func checkSecretName(name string) *Error {
	if name == "" || strings.Contains("_"+variableSpelling(name), "__") {
		return newError(SyntaxError, "%.60q cannot name a secret", name).
			fix("start it with a letter or digit, and never put two other characters together")
	}
	return nil
}

// secret returns the session's secret of this name, or else the common one.
func (s *Scope) secret(name string) (Value, error) {
	spelled := variableSpelling(name)
	var candidates []string
	if s.Run.SessionID != "" {
		candidates = append(candidates, "S_"+variableSpelling(s.Run.SessionID)+"__"+spelled)
	}
	for _, candidate := range append(candidates, spelled) {
		for _, prefix := range spellings {
			if value, found := s.Environment.lookup(prefix + "SECRET_" + candidate); found {
				s.reveal(value)
				return String(value), nil
			}
		}
	}
	return Value{}, newError(MissingSecret, "the secret %q is not set", name).
		fix("set the environment variable ORDO_SECRET_%s", spelled)
}
