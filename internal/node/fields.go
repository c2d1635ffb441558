package node

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
)

// Fields declares a type's options, each bound to the variable that receives it.
type Fields struct{ options []*Option }

// Option describes one option. Its methods refine the declaration.
type Option struct {
	Name, Help string
	// Type is string, boolean, integer, array, object, or any.
	Type         string
	Aliases      []string
	IsRequired   bool
	DefaultValue any       // nil if it has none
	Choices      []string  // of an enumeration
	Least, Most  int64     // of an integer
	Members      []*Option // of a group

	read Reader
}

// Reader decodes one value, and reports what is wrong with it through s. what
// names the value for such a report.
type Reader func(v *document.Value, what string, s *Setup)

// Required refuses a node that lacks the option.
func (o *Option) Required() *Option { o.IsRequired = true; return o }

// Default is used when the option is absent. It is given as a file would have it.
func (o *Option) Default(value any) *Option { o.DefaultValue = value; return o }

// Min is the least value of an integer.
func (o *Option) Min(least int64) *Option { o.Least = least; return o }

// Max is the greatest value of an integer.
func (o *Option) Max(most int64) *Option { o.Most = most; return o }

// Alias gives the option another name.
func (o *Option) Alias(name string) *Option { o.Aliases = append(o.Aliases, name); return o }

// Custom declares an option of any shape. jsonType is as for [Option.Type].
func (f *Fields) Custom(name, help, jsonType string, read Reader) *Option {
	o := &Option{Name: name, Help: help, Type: jsonType, Least: math.MinInt64, Most: math.MaxInt64, read: read}
	f.options = append(f.options, o)
	return o
}

// Value declares an option that the type reads for itself.
func (f *Fields) Value(into **document.Value, name, help string) *Option {
	return f.Custom(name, help, "any", func(v *document.Value, _ string, _ *Setup) { *into = v })
}

// String declares text that is not blank.
func (f *Fields) String(into *string, name, help string) *Option {
	return f.Custom(name, help, "string", func(v *document.Value, what string, s *Setup) { *into, _ = readText(v, what, s) })
}

// Text declares text that may be empty.
func (f *Fields) Text(into *string, name, help string) *Option {
	return f.Custom(name, help, "string", func(v *document.Value, what string, s *Setup) {
		if s.Report.Expect(v, document.String, what) {
			*into = v.Text
		}
	})
}

func readText(v *document.Value, what string, s *Setup) (string, bool) {
	if !s.Report.Expect(v, document.String, what) {
		return "", false
	}
	if strings.TrimSpace(v.Text) == "" {
		s.Report.Refuse(v.At, "give it a value", "%s is blank", what)
		return "", false
	}
	return v.Text, true
}

// Strings declares a list of texts; a lone text is a list of one.
func (f *Fields) Strings(into *[]string, name, help string) *Option {
	return f.Each(name, help, func(v *document.Value, what string, s *Setup) {
		if text, ok := readText(v, what, s); ok {
			*into = append(*into, text)
		}
	})
}

// Each declares a list, and reads each item; a lone value is a list of one. A
// required list may not be empty.
func (f *Fields) Each(name, help string, read Reader) *Option {
	var o *Option
	o = f.Custom(name, help, "array", func(v *document.Value, what string, s *Setup) {
		if v.Kind != document.List {
			read(v, what, s)
		} else if o.IsRequired && len(v.Items) == 0 {
			s.Report.Refuse(v.At, "add an item", "%s is empty", what)
		}
		for _, item := range v.Items {
			read(item, "an item of "+what, s)
		}
	})
	return o
}

// Enum declares one of a few words. Any letter case is taken, and into gets
// the spelling declared here.
func (f *Fields) Enum(into *string, name, help string, choices ...string) *Option {
	o := f.Custom(name, help, "string", func(v *document.Value, what string, s *Setup) {
		if !s.Report.Expect(v, document.String, what) {
			return
		}
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, v.Text) })
		if i < 0 {
			s.Report.Refuse(v.At, document.Suggest(v.Text, choices), "%s cannot be %.80q", what, v.Text)
			return
		}
		*into = choices[i]
	})
	o.Choices = choices
	return o
}

// Bool declares true or false.
func (f *Fields) Bool(into *bool, name, help string) *Option {
	return f.Custom(name, help, "boolean", func(v *document.Value, what string, s *Setup) {
		*into = s.Report.Expect(v, document.Bool, what) && v.Text == "true"
	})
}

// Int declares a whole number.
func (f *Fields) Int(into *int, name, help string) *Option {
	return f.integer(name, help, func(n int64) { *into = int(n) }).Min(math.MinInt).Max(math.MaxInt)
}

// longestDuration keeps sums and doublings of durations far from overflow.
const longestDuration = 10 * 365 * 24 * time.Hour

// Duration declares a whole number of units, from 1 unless Min says otherwise,
// and of at most ten years.
func (f *Fields) Duration(into *time.Duration, unit time.Duration, name, help string) *Option {
	return f.integer(name, help, func(n int64) { *into = time.Duration(n) * unit }).Min(1).Max(int64(longestDuration / unit))
}

func (f *Fields) integer(name, help string, set func(int64)) *Option {
	var o *Option
	o = f.Custom(name, help, "integer", func(v *document.Value, what string, s *Setup) {
		if v.Kind != document.Number {
			s.Report.Refuse(v.At, "write a whole number, without quotes", "%s must be a number, not %s", what, v.Kind)
			return
		}
		switch n, err := strconv.ParseInt(strings.TrimSuffix(v.Text, ".0"), 10, 64); {
		case err != nil:
			s.Report.Refuse(v.At, "write a whole number of at most 18 digits", "%s cannot be %.80s", what, v.Text)
		case n < o.Least:
			s.Report.Refuse(v.At, fmt.Sprintf("use %d or more", o.Least), "%s cannot be %d", what, n)
		case n > o.Most:
			s.Report.Refuse(v.At, fmt.Sprintf("use %d or less", o.Most), "%s cannot be %d", what, n)
		default:
			set(n)
		}
	})
	return o
}

// Group declares an object with options of its own. Their defaults apply only
// if the object is there.
func (f *Fields) Group(name, help string, declare func(*Fields)) *Option {
	group := &Fields{}
	declare(group)
	o := f.Custom(name, help, "object", func(v *document.Value, what string, s *Setup) { group.decode(v, what, s) })
	o.Members = group.options
	return o
}

// Options describes what has been declared.
func (f *Fields) Options() []*Option { return f.options }

// Decode reads s.Config into the declared variables, and reports whether all was well.
func (f *Fields) Decode(s *Setup) bool { return f.decode(s.Config, s.what(), s) }

func (f *Fields) decode(object *document.Value, what string, s *Setup) bool {
	before := s.Report.Count()
	if !s.Report.Expect(object, document.Object, what) {
		return false
	}
	var known []string
	for _, o := range f.options {
		known = append(append(known, o.Name), o.Aliases...)
		o.decode(object, what, s)
	}
	s.Report.OnlyKeys(object, what, known...)
	return s.Report.Count() == before
}

func (o *Option) decode(object *document.Value, what string, s *Setup) {
	v := object.Get(o.Name)
	for _, alias := range o.Aliases {
		if other := object.Get(alias); other != nil && v != nil {
			s.Report.Refuse(other.At, "remove one of them", "%s has both %q and its other name %q", what, o.Name, alias)
		} else if other != nil {
			v = other
		}
	}
	if v == nil && o.DefaultValue != nil {
		text, _ := json.Marshal(o.DefaultValue) // Parse reports a default that is no JSON value
		v = document.Parse("the default of "+o.Name+".json", text, s.Report)
	}
	switch {
	case v != nil:
		o.read(v, fmt.Sprintf("%q of %s", o.Name, what), s)
	case o.IsRequired:
		s.Report.Refuse(object.At, "add it", "%s lacks the option %q (%s)", what, o.Name, strings.TrimSuffix(o.Help, "."))
	}
}
