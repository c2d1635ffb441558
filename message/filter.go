package message

import (
	"fmt"
	"strings"
)

// Filter selects topics. It is written as a topic is, with * for any whole
// part; parts left off the end are *. A * never matches one of Ordo's own
// types. The zero Filter is "*".
type Filter struct{ fixed Topic }

// ParseFilter reads a filter such as Quote, Quote/*/fx or */*/*/EUR/USD.
func ParseFilter(text string) (Filter, error) {
	parts, count := splitParts(text)
	for i := range count {
		if parts[i] == wildcard {
			parts[i] = ""
		} else if parts[i] == "" {
			return Filter{}, fmt.Errorf("filter %.300q: its %s is empty; write * for any value", text, partNames[i])
		} else if fault := partFault(i, parts[i]); fault != "" {
			return Filter{}, fmt.Errorf("filter %.300q: its %s %s", text, partNames[i], fault)
		}
	}
	return Filter{Topic{parts[0], parts[1], parts[2], parts[3]}}, nil
}

// Fixed returns the parts that the filter names; a * part is empty.
func (f Filter) Fixed() Topic { return f.fixed }

// Matches reports whether the filter selects a topic.
func (f Filter) Matches(t Topic) bool {
	want := &f.fixed
	return (want.Type == t.Type || want.Type == "" && !t.Reserved()) &&
		(want.Source == "" || want.Source == t.Source) &&
		(want.Group == "" || want.Group == t.Group) &&
		(want.ID == "" || want.ID == t.ID)
}

// String returns the filter's shortest spelling.
func (f Filter) String() string {
	parts := []string{f.fixed.Type, f.fixed.Source, f.fixed.Group, f.fixed.ID}
	for len(parts) > 1 && parts[len(parts)-1] == "" {
		parts = parts[:len(parts)-1]
	}
	for i, part := range parts {
		if part == "" {
			parts[i] = wildcard
		}
	}
	return strings.Join(parts, "/")
}
