package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type object = map[string]any

// A matcher holds today's values to recorded ones. An object may have gained fields, unless it is in a user's
// payload. Anything else must be the same, except at the paths, such as .messages[].header.topicId, that it names.
type matcher struct {
	free    *regexp.Regexp    // only the kind of value counts
	chosen  *regexp.Regexp    // the server chooses the text anew, and must then keep to it
	renamed map[string]string // from what it chose then to what it chose now
}

func (m *matcher) match(path string, recorded, got any) error {
	if reflect.TypeOf(recorded) != reflect.TypeOf(got) {
		return fmt.Errorf("%s is %v, and was %v", path, got, recorded)
	}
	switch recorded := recorded.(type) {
	case object:
		return m.matchObject(path, recorded, got.(object))
	case []any:
		got := got.([]any)
		if len(got) != len(recorded) {
			return fmt.Errorf("%s has %d items, and had %d: %v", path, len(got), len(recorded), got)
		}
		for i := range got {
			if err := m.match(path+"[]", recorded[i], got[i]); err != nil {
				return fmt.Errorf("item %d: %w", i, err)
			}
		}
		return nil
	case string:
		if _, known := m.renamed[recorded]; !known && m.chosen != nil && m.chosen.MatchString(path) {
			m.renamed[recorded] = got.(string)
		}
		if m.rename(recorded) == got {
			return nil
		}
	}
	if recorded != got && !m.free.MatchString(path) {
		return fmt.Errorf("%s is %v, and was %v", path, got, recorded)
	}
	return nil
}

func (m *matcher) matchObject(path string, recorded, got object) error {
	if strings.Contains(path, ".payload") && len(got) != len(recorded) {
		return fmt.Errorf("%s is %v, and was %v", path, got, recorded)
	}
	topic, _ := recorded["topic"].(string)
	for _, key := range slices.Sorted(maps.Keys(recorded)) {
		value, found := got[key]
		if !found {
			return fmt.Errorf("%s.%s is gone", path, key)
		}
		inner := path + "." + key
		if key == "payload" && strings.HasPrefix(topic, "ordo.") {
			inner = path + ".state"
		}
		if err := m.match(inner, recorded[key], value); err != nil {
			return err
		}
	}
	return nil
}

// rename puts what the server has chosen today in place of what it chose then.
func (m *matcher) rename(text string) string {
	// The longest go first, since one position may start with another.
	var pairs []string
	for _, then := range slices.Backward(slices.Sorted(maps.Keys(m.renamed))) {
		pairs = append(pairs, then, m.renamed[then])
	}
	if pairs == nil {
		return text
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// decode reads JSON with every digit. What is not JSON stays text.
func decode(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); !json.Valid(text) || decoder.Decode(&value) != nil {
		return string(text)
	}
	return value
}

func TestAMatcherAllowsOnlyWhatItIsTold(t *testing.T) {
	for _, c := range []struct {
		recorded, got string
		matches       bool
	}{
		{`{"a":1}`, `{"a":1,"b":2}`, true},
		{`{"a":1,"b":null}`, `{"a":1}`, false},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
		{`{"a":1}`, `{"a":"1"}`, false},
		{`[1]`, `[1,2]`, false},
		{`{"time":1}`, `{"time":2}`, true},
		{`{"time":1}`, `{"time":"2"}`, false},
		{`{"payload":{"a":1}}`, `{"payload":{"a":1,"b":2}}`, false},
		{`{"topic":"ordo.x","payload":{"a":1}}`, `{"topic":"ordo.x","payload":{"a":1,"b":2}}`, true},
		{`[{"id":"x"},{"of":"run x"}]`, `[{"id":"y"},{"of":"run y"}]`, true},
		{`[{"id":"x"},{"id":"x"}]`, `[{"id":"y"},{"id":"z"}]`, false},
	} {
		m := matcher{regexp.MustCompile(`\.time$`), regexp.MustCompile(`\.id$`), map[string]string{}}
		if err := m.match("", decode([]byte(c.recorded)), decode([]byte(c.got))); (err == nil) != c.matches {
			t.Errorf("%s against %s: %v", c.got, c.recorded, err)
		}
	}
}
