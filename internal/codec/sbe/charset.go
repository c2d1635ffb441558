package sbe

import (
	"bytes"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
)

// Charset is a characterEncoding.
type Charset struct {
	Name string

	coding encoding.Encoding // nil if the bytes are already UTF-8
}

// The character encodings that need no conversion.
var (
	ASCII = &Charset{Name: "US-ASCII"}
	UTF8  = &Charset{Name: "UTF-8"}
)

var charsets = func() map[string]*Charset {
	latin1 := &Charset{"ISO-8859-1", charmap.ISO8859_1}
	all := map[string]*Charset{"ascii": ASCII, "latin1": latin1}
	known := []*Charset{
		ASCII, UTF8, latin1,
		{"ISO-8859-15", charmap.ISO8859_15},
		{"windows-1252", charmap.Windows1252},
		{"UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		{"UTF-16BE", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
		{"UTF-16LE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	}
	for _, c := range known {
		all[charsetKey(c.Name)] = c
	}
	return all
}()

const charsetNames = "UTF-8, US-ASCII, ISO-8859-1, ISO-8859-15, windows-1252, UTF-16, UTF-16BE or UTF-16LE"

func charsetKey(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "-", ""), "_", "")
}

// decode returns b as UTF-8, though perhaps not valid UTF-8.
func (c *Charset) decode(b []byte) []byte {
	if c.coding == nil {
		return b
	}
	text, _ := c.coding.NewDecoder().Bytes(b) // these decoders replace what they cannot read
	return text
}

// encode returns text's bytes, if the charset has all its characters.
func (c *Charset) encode(text string) (encoded string, ok bool) {
	if c.coding == nil || text == "" {
		return text, c != ASCII || !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	}
	encoded, err := c.coding.NewEncoder().String(text)
	return encoded, err == nil
}

func beforeNUL(b []byte) []byte {
	if end := bytes.IndexByte(b, 0); end >= 0 {
		return b[:end]
	}
	return b
}

// appendString appends text as a JSON string, with U+FFFD for what is not UTF-8.
func appendString(dst, text []byte) []byte {
	return jsonwalk.AppendQuoted(dst, unsafe.String(unsafe.SliceData(text), len(text))) // string(text) would allocate
}

func jsonString(text string) string { return string(jsonwalk.AppendQuoted(nil, text)) }
