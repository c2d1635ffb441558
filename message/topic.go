package message

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxTopicPart is the most bytes in one part of a topic.
const MaxTopicPart = 255

const (
	wildcard       = "*"
	reservedPrefix = "ordo."
)

var partNames = [4]string{"type", "source", "group", "id"}

// Topic is the address of a value, written Type/source/group/id. Only the id
// may hold a slash. A Topic is comparable, and will always have these four parts.
type Topic struct {
	Type, Source, Group, ID string
}

// ParseTopic reads Type/source/group/id; the id takes the rest of the text.
func ParseTopic(text string) (Topic, error) {
	parts, count := splitParts(text)
	if count < len(parts) {
		return Topic{}, fmt.Errorf("topic %.300q has no %s; write Type/source/group/id", text, partNames[count])
	}
	topic := Topic{parts[0], parts[1], parts[2], parts[3]}
	if err := topic.Validate(); err != nil {
		return Topic{}, err
	}
	return topic, nil
}

// MustParseTopic is [ParseTopic] for constants: it panics on an error.
func MustParseTopic(text string) Topic {
	topic, err := ParseTopic(text)
	if err != nil {
		panic(err)
	}
	return topic
}

func splitParts(text string) (parts [4]string, count int) {
	for found := true; found && count < 3; count++ {
		if parts[count], text, found = strings.Cut(text, "/"); !found {
			return parts, count + 1
		}
	}
	parts[3] = text
	return parts, 4
}

// String returns Type/source/group/id, or "" for the zero Topic.
func (t Topic) String() string {
	if t == (Topic{}) {
		return ""
	}
	return t.Type + "/" + t.Source + "/" + t.Group + "/" + t.ID
}

// Reserved reports whether the topic's type is one of Ordo's own, which start with "ordo.".
func (t Topic) Reserved() bool { return strings.HasPrefix(t.Type, reservedPrefix) }

// Validate checks that each part is 1 to 255 bytes of UTF-8 with no control
// character, is not a lone *, and holds no slash unless it is the id.
func (t Topic) Validate() error {
	if marksOf(t.Type)|marksOf(t.Source)|marksOf(t.Group)|marksOf(t.ID)&^markSlash == 0 {
		return nil
	}
	for i, part := range [4]string{t.Type, t.Source, t.Group, t.ID} {
		if fault := partFault(i, part); fault != "" {
			return fmt.Errorf("topic %.300q: its %s %s", t.String(), partNames[i], fault)
		}
	}
	return nil
}

const markSlash, markUnusual = 1, 2

// marksOf is the quick test: nearly every part has none, or is an id with a slash.
func marksOf(part string) (marks byte) {
	if uint(len(part)-1) >= MaxTopicPart {
		return markUnusual
	}
	for i := range len(part) {
		marks |= byteMarks[part[i]]
	}
	return marks
}

var byteMarks = func() (table [256]byte) {
	table['/'] = markSlash
	for c := range table {
		if c < ' ' || c > '~' || c == '*' {
			table[c] = markUnusual
		}
	}
	return table
}()

func partFault(index int, part string) string {
	switch {
	case part == "":
		return "is empty; give each part of Type/source/group/id a value"
	case len(part) > MaxTopicPart:
		return fmt.Sprintf("is %d bytes long; keep it to %d", len(part), MaxTopicPart)
	case part == wildcard:
		return "is *, which only a filter may hold; name one value"
	case !utf8.ValidString(part):
		return "is not UTF-8; encode it as UTF-8"
	case strings.ContainsFunc(part, unicode.IsControl):
		return "holds a control character; take it out"
	case index < 3 && strings.Contains(part, "/"):
		return "holds a slash, which only the id may; move the value to the id"
	}
	return ""
}

// MarshalText returns the topic as [Topic.String] does.
func (t Topic) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a topic as [ParseTopic] does; empty text is the zero Topic.
func (t *Topic) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*t = Topic{}
		return nil
	}
	*t, err = ParseTopic(string(text))
	return err
}

func (t Topic) clone() Topic {
	all := strings.Clone(t.Type + t.Source + t.Group + t.ID)
	a := len(t.Type)
	b := a + len(t.Source)
	c := b + len(t.Group)
	return Topic{all[:a], all[a:b], all[b:c], all[c:]}
}
