// Package reach holds an operator's limits on the nodes that reach outside the
// process. It imports no driver, so that settings can be checked without one.
package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/problem"
)

// TypeNames are the node types that reach outside.
var TypeNames = []string{"HTTP_REQUEST", "PROCESS_EXECUTOR", "SQL_QUERY", "FILE_READ", "FILE_WRITE", "NOTIFY_TERMINAL"}

// Any stands in a list for every host, or every executable.
const Any = "*"

// Limits say how far nodes may reach. The zero value refuses only link-local
// and cloud-metadata addresses.
type Limits struct {
	// AllowedHosts, unless empty, are the only hosts. DeniedHosts win over them.
	AllowedHosts, DeniedHosts Hosts
	// Executables, unless empty, are the only programs, as a command must spell them.
	Executables []string
	// FileRoot, unless empty, is the folder that holds every file and SQLite database.
	FileRoot string
}

// ParseTypeNames returns the names as the types spell them.
func ParseTypeNames(names []string) ([]string, error) {
	var known []string
	for _, name := range names {
		if !slices.Contains(TypeNames, strings.ToUpper(name)) {
			return nil, problem.New(problem.Usage, "%.80q is not a node type that reaches outside", name).Fix("%s", document.Suggest(name, TypeNames))
		}
		known = append(known, strings.ToUpper(name))
	}
	return known, nil
}

// CheckExecutables refuses a relative path, whose meaning a node's workingDir could change.
func CheckExecutables(programs []string) error {
	for _, program := range programs {
		if !filepath.IsAbs(program) && filepath.Base(program) != program {
			return problem.New(problem.Usage, "%.200q is a relative path", program).Fix("give an absolute path, or a name to find on the PATH")
		}
	}
	return nil
}
