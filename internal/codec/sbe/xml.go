package sbe

import (
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/problem"
)

// file is the text of one XML file, in UTF-8 with LF line ends.
type file struct {
	name, text string
}

var declaredEncoding = regexp.MustCompile(`^<\?xml[^>]*?\sencoding\s*=\s*["']([^"'>]*)["']`)

// newFile converts text from the encoding that it was saved in.
func newFile(name, text string) (*file, error) {
	if len(text) > MaxSchemaBytes {
		return nil, schemaTooLarge(name)
	}
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		text = string(charsets["utf16"].decode([]byte(text)))
	}
	f := &file{name, strings.TrimPrefix(text, "\ufeff")}
	if at := declaredEncoding.FindStringSubmatchIndex(f.text); at != nil {
		declared := f.text[at[2]:at[3]]
		key := charsetKey(declared)
		charset := charsets[key]
		if charset == nil {
			return nil, f.problem(at[2], "the file's encoding %s is not supported", show(declared)).Fix("save it as UTF-8")
		}
		f.text = f.text[:at[2]] + UTF8.Name + f.text[at[3]:]
		if !strings.HasPrefix(key, "utf16") { // a declaration that could be read is no longer in UTF-16
			f.text = string(charset.decode([]byte(f.text)))
		}
	}
	f.text = strings.ReplaceAll(strings.ReplaceAll(f.text, "\r\n", "\n"), "\r", "\n")
	for at, r := range f.text {
		if r == utf8.RuneError && !strings.HasPrefix(f.text[at:], "\ufffd") {
			return nil, f.problem(at, "the text is not UTF-8").Fix("save it as UTF-8")
		}
	}
	if len(f.text) > MaxSchemaBytes {
		return nil, schemaTooLarge(name)
	}
	return f, nil
}

func schemaTooLarge(name string) error {
	return problem.New(problem.InvalidFile, "the schema is larger than %d MiB", MaxSchemaBytes>>20).In("%s", name).
		Fix("split its messages among several schemas")
}

// problem returns a problem at the line and column of a byte offset.
func (f *file) problem(offset int, format string, args ...any) *problem.Problem {
	before := f.text[:offset]
	line := strings.Count(before, "\n") + 1
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return problem.New(problem.InvalidFile, format, args...).In("%s:%d:%d", f.name, line, column)
}

// element is an XML element. Namespaces are ignored, as schemas in use disagree on them.
type element struct {
	tag        string
	attributes []xml.Attr
	children   []*element
	text       []byte

	file       *file
	start, end int // offsets in the file
}

func (e *element) problem(format string, args ...any) *problem.Problem {
	return e.file.problem(e.start, format, args...)
}

// attr returns an attribute's value, or "" if there is none.
func (e *element) attr(name string) string {
	for _, a := range e.attributes {
		if a.Name.Local == name && a.Name.Space == "" {
			return strings.TrimSpace(a.Value)
		}
	}
	return ""
}

// content returns the element's text. A lone space is a value; other space around it is layout.
func (e *element) content() string {
	if string(e.text) == " " {
		return " "
	}
	return strings.TrimSpace(string(e.text))
}

// includes returns the include elements under e, in the order of the text.
func (e *element) includes() []*element {
	if e.tag == "include" {
		return []*element{e}
	}
	var found []*element
	for _, child := range e.children {
		found = append(found, child.includes()...)
	}
	return found
}

// root reads the file's one top element.
func (f *file) root() (*element, error) {
	var top element
	open := []*element{&top}
	decoder := xml.NewDecoder(strings.NewReader(f.text))
	for elements := 0; ; {
		start := int(decoder.InputOffset())
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			cause := err.Error()
			if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
				cause = syntax.Msg
			}
			return nil, f.problem(start, "this is not well-formed XML: %.200s", cause)
		}
		parent := open[len(open)-1]
		switch t := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return nil, f.problem(start, "elements are nested more than %d deep", maxDepth)
			}
			if elements++; elements > maxWeight {
				return nil, f.problem(start, "the file has more than %d elements", maxWeight).Fix("split its messages among several schemas")
			}
			if name := repeatedAttribute(t.Attr); name != "" {
				return nil, f.problem(start, "the attribute %s is given twice", show(name)).Fix("keep one")
			}
			e := &element{tag: t.Name.Local, attributes: t.Attr, file: f, start: start}
			parent.children = append(parent.children, e)
			open = append(open, e)
		case xml.EndElement:
			parent.end = int(decoder.InputOffset())
			open = open[:len(open)-1]
		case xml.CharData:
			parent.text = append(parent.text, t...)
		case xml.Directive:
			return nil, f.problem(start, "a schema may not have a DOCTYPE or entities").Fix("use <xi:include> to share types")
		}
	}
	switch len(top.children) {
	case 0:
		return nil, f.problem(0, "there is no XML element here").Fix("give the XML of an SBE <messageSchema>")
	case 1:
		return top.children[0], nil
	}
	return nil, top.children[1].problem("an XML file has one top element, and this is a second")
}

// repeatedAttribute finds what XML forbids, and encoding/xml lets through.
func repeatedAttribute(attributes []xml.Attr) string {
	seen := map[xml.Name]bool{}
	for _, a := range attributes {
		if seen[a.Name] {
			return a.Name.Local
		}
		seen[a.Name] = true
	}
	return ""
}
