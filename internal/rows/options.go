package rows

import (
	"cmp"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	defaultMaxRowBytes = 64 << 20
	maxColumns         = 16384 // as many as a spreadsheet holds
)

// Options overrides what a Reader would work out from the content. Fields take
// a flag's text as typed, and errors advise those flags by name.
type Options struct {
	Format      string // --format: jsonl, json or csv
	Encoding    string // --encoding: utf-8, windows-1251, shift_jis, ...; a byte-order mark wins
	Types       string // --types: zip=text,qty=number,paid=boolean
	Delimiter   string // --delimiter: one punctuation character, or tab
	Decimal     string // --decimal: point or comma
	HeaderLine  int    // --header-line: the line of column names, from 1
	MaxRowBytes int    // 0 means 64 MiB
}

type format int

const (
	formatUnknown format = iota
	formatJSON           // an array or values, not yet known which
	formatEmpty
	formatLines  // exactly one JSON value a line
	formatValues // JSON values one after another, on any lines
	formatArray
	formatCSV
)

type columnType int

const (
	typeText columnType = iota
	typeNumber
	typeBoolean
)

type typeOverride struct {
	column string
	kind   columnType
}

// settings is Options, parsed.
type settings struct {
	name        string
	format      format
	encoding    encoding.Encoding
	types       []typeOverride
	textColumns []string // see Reader.ExpectText
	delimiter   byte
	decimal     notations // 0 leaves it to the cells
	headerLine  int
	maxRowBytes int
}

var (
	formatNames = map[string]format{
		"": formatUnknown, "auto": formatUnknown, "json": formatJSON,
		"jsonl": formatLines, "ndjson": formatLines, "csv": formatCSV, "tsv": formatCSV,
	}
	decimalNames = map[string]notations{
		"": 0, "point": decimalPoint, ".": decimalPoint, "comma": decimalComma, ",": decimalComma,
	}
	typeNames = map[string]columnType{
		"text": typeText, "string": typeText, "number": typeNumber, "boolean": typeBoolean, "bool": typeBoolean,
	}
)

func (o Options) parse(name string) (settings, error) {
	s := settings{name: name, headerLine: o.HeaderLine, maxRowBytes: cmp.Or(max(o.MaxRowBytes, 0), defaultMaxRowBytes)}
	var ok bool
	if s.format, ok = formatNames[strings.ToLower(o.Format)]; !ok {
		return s, badFlag("--format", o.Format, "use jsonl, json or csv")
	}
	if s.decimal, ok = decimalNames[strings.ToLower(o.Decimal)]; !ok {
		return s, badFlag("--decimal", o.Decimal, "use point or comma")
	}
	if o.Delimiter != "" {
		if s.delimiter, ok = parseDelimiter(o.Delimiter); !ok {
			return s, badFlag("--delimiter", o.Delimiter, "use one character such as ';', or the word tab")
		}
	} else if strings.EqualFold(o.Format, "tsv") {
		s.delimiter = '\t'
	}
	if o.HeaderLine < 0 {
		return s, problem.New(problem.Usage, "--header-line cannot be %d", o.HeaderLine).Fix("lines count from 1")
	}
	var err error
	if o.Encoding != "" {
		if s.encoding, err = htmlindex.Get(o.Encoding); err != nil {
			return s, badFlag("--encoding", o.Encoding, "use a name such as utf-8, windows-1252 or shift_jis")
		}
	}
	s.types, err = parseTypes(o.Types)
	return s, err
}

// csvOnlyFlag names a flag that is set and would have no effect on JSON.
func (o Options) csvOnlyFlag() string {
	switch {
	case o.Types != "":
		return "--types"
	case o.Delimiter != "":
		return "--delimiter"
	case o.Decimal != "":
		return "--decimal"
	case o.HeaderLine != 0:
		return "--header-line"
	}
	return ""
}

func parseDelimiter(text string) (byte, bool) {
	if text == "\t" || text == `\t` || strings.EqualFold(text, "tab") {
		return '\t', true
	}
	if len(text) != 1 || text[0] > unicode.MaxASCII || text == `"` {
		return 0, false
	}
	return text[0], unicode.IsPunct(rune(text[0])) || unicode.IsSymbol(rune(text[0]))
}

// parseTypes reads "zip=text,qty=number". A column's name may hold commas.
func parseTypes(text string) ([]typeOverride, error) {
	const mend = "write it as COLUMN=TYPE,... where TYPE is text, number or boolean"
	var overrides []typeOverride
	item := ""
	for part := range strings.SplitSeq(text, ",") {
		item += part
		equals := strings.LastIndexByte(item, '=')
		if equals < 0 {
			item += ","
			continue
		}
		column := strings.TrimSpace(item[:equals])
		kind, ok := typeNames[strings.ToLower(strings.TrimSpace(item[equals+1:]))]
		if !ok || column == "" {
			return nil, badFlag("--types", item, mend)
		}
		overrides, item = append(overrides, typeOverride{column, kind}), ""
	}
	if item = strings.Trim(item, ", "); item != "" {
		return nil, badFlag("--types", item, mend)
	}
	return overrides, nil
}

func badFlag(flag, value, mend string) error {
	return problem.New(problem.Usage, "%s cannot be %s", flag, show(value)).Fix("%s", mend)
}
