package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
)

// MaxFindings is how many problems, and how many warnings, a Report keeps.
const MaxFindings = 200

// Report gathers what is wrong with a document, so that one pass tells all.
// The zero value is ready to use.
type Report struct {
	problems, warnings []finding
	count              int // problems seen, kept or not
}

type finding struct {
	at      Position
	problem *problem.Problem
}

// Add records a problem that has a code of its own.
func (r *Report) Add(at Position, p *problem.Problem) {
	r.count++
	if len(r.problems) < MaxFindings {
		r.problems = append(r.problems, finding{at, p.In("%s", at)})
	}
}

// Refuse records a problem. The cause is formatted as by fmt.Sprintf.
func (r *Report) Refuse(at Position, mend, cause string, args ...any) {
	r.Add(at, &problem.Problem{Code: problem.InvalidWorkflow, Cause: fmt.Sprintf(cause, args...), Mend: mend})
}

// Warn records something that is allowed but is probably a mistake.
func (r *Report) Warn(at Position, mend, cause string, args ...any) {
	if len(r.warnings) < MaxFindings {
		p := &problem.Problem{Code: problem.InvalidWorkflow, At: at.String(), Cause: fmt.Sprintf(cause, args...), Mend: mend}
		r.warnings = append(r.warnings, finding{at, p})
	}
}

// Count is the number of problems so far.
func (r *Report) Count() int { return r.count }

// Warnings returns the warnings in file order.
func (r *Report) Warnings() problem.List { return inFileOrder(r.warnings) }

// Err returns the problems as a problem.List in file order, or nil.
func (r *Report) Err() error {
	if r.count == 0 {
		return nil
	}
	list := inFileOrder(r.problems)
	if more := r.count - len(list); more > 0 {
		list = append(list, problem.New(problem.InvalidWorkflow, "%d more problems are not shown", more).
			In("%s", r.problems[0].at.File).Fix("mend these first"))
	}
	return list
}

func inFileOrder(findings []finding) problem.List {
	slices.SortStableFunc(findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.at.Line, b.at.Line), cmp.Compare(a.at.Column, b.at.Column))
	})
	var list problem.List
	for _, f := range findings {
		list = append(list, f.problem)
	}
	return list
}

// Expect reports whether v is of the given kind, and records a problem if not.
func (r *Report) Expect(v *Value, kind Kind, what string) bool {
	if v.Kind == kind {
		return true
	}
	mend := "write " + kind.String()
	switch {
	case kind == String && (v.Kind == Number || v.Kind == Bool):
		mend = "put it in quotes"
	case kind == List:
		mend = "write it between [ and ]"
	}
	r.Refuse(v.At, mend, "%s must be %s, not %s", what, kind, v.Kind)
	return false
}

// OnlyKeys records a problem for each key of the object that is not known.
func (r *Report) OnlyKeys(object *Value, what string, known ...string) {
	for _, m := range object.Members {
		if slices.Contains(known, m.Key) {
			continue
		}
		if r.count >= MaxFindings {
			r.count++ // no suggestion is worked out for what will not be shown
			continue
		}
		r.Refuse(m.At, Suggest(m.Key, known), "%s has no field %.80q", what, m.Key)
	}
}

// Suggest words a mend for a name that is not one of the choices.
func Suggest(name string, choices []string) string {
	const mostListed = 30
	if nearest := problem.Nearest(name, choices); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	switch {
	case len(choices) == 0:
		return "remove it"
	case len(choices) > mostListed:
		return "use one of " + strings.Join(choices[:mostListed], ", ") + ", ..."
	}
	return "use one of " + strings.Join(choices, ", ")
}
