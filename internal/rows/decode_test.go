package rows

import (
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/ordo-bus/ordo/internal/problem"
)

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	text, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestEncodings(t *testing.T) {
	const row = `{"name":"Zoë „groß“","fee":"€ ••••••"}`
	var cases []readable
	for name, e := range map[string]encoding.Encoding{
		"UTF-8":             unicode.UTF8,
		"UTF-8 with mark":   unicode.UTF8BOM,
		"UTF-16LE":          unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"unmarked UTF-16LE": utf16LittleEndian,
		"unmarked UTF-16BE": utf16BigEndian,
		"UTF-32LE":          utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"Windows-1252":      charmap.Windows1252,
	} {
		note := ""
		if e == charmap.Windows1252 {
			note = "read as Windows-1252"
		}
		for format, text := range map[string]string{
			"CSV": "name\tfee\r\nZoë „groß“\t€ ••••••\r\n", "lines": row + "\r\n", "array": "[" + row + "]",
		} {
			cases = append(cases, readable{name: name + " " + format, text: encoded(t, e, text), rows: row, note: note})
		}
	}
	testReadable(t, append(cases,
		readable{name: "named", text: encoded(t, japanese.ShiftJIS, "a,b\n東京,1\n"), options: Options{Encoding: "shift_jis"}, rows: `{"a":"東京","b":1}`},
		readable{name: "accent at the very end", text: "a,b\n1,caf\xe9", rows: `{"a":1,"b":"café"}`, note: "Windows-1252"},
	))
}

func TestEncodingFaults(t *testing.T) {
	testRefusals(t, problem.InvalidFile, []refusal{
		{name: "Cyrillic code page", text: encoded(t, charmap.Windows1251, "a,b\n1,x\n2,Москва\n"), at: "in:3", cause: "neither", mend: "--encoding"},
		{name: "damaged UTF-8 in CSV", text: "a,b\né,ü\nx,\xe9y\n", at: "in:3", cause: "not valid UTF-8"},
		{name: "damaged UTF-8 in JSON", text: "{\"é\":\"ü\"}\n{\"a\":\"\xe9y\"}\n", at: "in:2:7", cause: "not UTF-8", mend: "--encoding"},
		{name: "UTF-8 after Windows-1252", text: "{\"\xe9t\xe9\":1}\n{\"é\":1}\n", at: "in:2", cause: "earlier text is not"},
		{name: "workbook", text: "PK\x03\x04\x14\x00", at: "in", cause: "spreadsheet", mend: "as CSV"},
		{name: "gzip", text: "\x1f\x8b\x08\x00", at: "in", mend: "gunzip"},
		{name: "gzip as CSV", text: "\x1f\x8b\x08\x00", options: Options{Format: "csv"}, at: "in", mend: "gunzip"},
	})
}

func TestBytesThatAnEncodingLacksAreNoted(t *testing.T) {
	testReadable(t, []readable{
		{name: "named", text: "a,b\nx\x81,1\n", options: Options{Encoding: "shift_jis"}, rows: "{\"a\":\"x\ufffd\",\"b\":1}", note: "U+FFFD"},
	})
}
