package access

import (
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Role is how much a key may do. Each role includes those below it.
type Role uint8

// The roles. Every grant has the zero Role.
const (
	Viewer   Role = iota + 1 // reads
	Operator                 // also publishes, edits and controls runs
	Admin                    // also changes workflows, schemas and keys
)

var roleNames = [...]string{"", "VIEWER", "OPERATOR", "ADMIN"}

func (r Role) String() string { return roleNames[r] }

// ParseRole reads a role's name, in either case.
func ParseRole(text string) (Role, error) {
	for r := Viewer; r <= Admin; r++ {
		if strings.EqualFold(text, r.String()) {
			return r, nil
		}
	}
	return 0, problem.New(problem.Usage, "%.40q is not a role", text).Fix("use VIEWER, OPERATOR or ADMIN")
}

// MarshalText returns the role's name.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a role as ParseRole does.
func (r *Role) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRole(string(text))
	return err
}
