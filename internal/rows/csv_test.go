package rows

import (
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/problem"
)

func TestCSVLayouts(t *testing.T) {
	const table = "id,name,qty\n1,Ann,3\n2,Bo,4\n"
	want := lines(`{"id":1,"name":"Ann","qty":3}`, `{"id":2,"name":"Bo","qty":4}`)
	with := func(old, replacement string) string { return strings.ReplaceAll(table, old, replacement) }
	testReadable(t, []readable{
		{name: "plain", text: table, rows: want, lines: []int{2, 3}},
		{name: "CRLF", text: with("\n", "\r\n"), rows: want, lines: []int{2, 3}},
		{name: "CR", text: with("\n", "\r"), rows: want, lines: []int{2, 3}},
		{name: "semicolons", text: with(",", ";"), rows: want},
		{name: "tabs", text: with(",", "\t"), rows: want},
		{name: "bars", text: with(",", "|"), rows: want},
		{name: "spaces around cells", text: with(",", " , "), rows: want},
		{name: "all quoted", text: "\"id\";\"name\";\"qty\"\n\"1\"; \"Ann\" ;\"3\"\n\"2\";\"Bo\";\"4\"", rows: want},
		{name: "sep line", text: "sep=:\r\n" + with(",", ":"), rows: want, lines: []int{3, 4}},
		{name: "given delimiter", text: with(",", "~"), options: Options{Delimiter: "~"}, rows: want},
		{name: "trailing separators", text: with("\n", ",\n"), rows: want},
		{name: "trailing separators on rows", text: "id,name,qty\n1,Ann,3,\n2,Bo,4,\n", rows: want},
		{name: "empty first column", text: ",id,name,qty\n,1,Ann,3\n,2,Bo,4\n", rows: want},
		{name: "blank rows", text: "\nid,name,qty\n,,\n1,Ann,3\n  \n\n2,Bo,4\n,,\n", rows: want, lines: []int{4, 7}},
		{name: "title", text: "Stock\n" + table, rows: want, lines: []int{3, 4}, note: `in:1: skipped "Stock"`},
		{name: "padded title", text: "Stock,,\n,,\n" + table, rows: want, note: "header is on line 3"},
		{name: "title with a comma", text: "Stock, May\n\n" + table, rows: want, note: "header is on line 3"},
		{name: "title over semicolons", text: "Stock, May\n" + with(",", ";"), rows: want, note: "header is on line 2"},
		{name: "details", text: "Shop,12\nMonth,May\n\n" + table, rows: want, note: "header is on line 4"},
		{name: "comments", text: "# one\n# two\n# three\n# four\n" + table, rows: want, note: "header is on line 5"},
		{name: "given header line", text: "\"Q1\" stock\na,b,c\n" + table, options: Options{HeaderLine: 3}, rows: want, lines: []int{4, 5}},
		{name: "header from a hash", text: "#,name\n1,Ann\n", rows: `{"#":1,"name":"Ann"}`},
		{name: "bracketed names", text: "[id],[name]\n1,Ann\n", rows: `{"[id]":1,"[name]":"Ann"}`},
		{name: "years as names", text: "land,2023\nNO,5\n", rows: `{"land":"NO","2023":5}`},
		{name: "unnamed index", text: ",qty\n0,5\n", rows: `{"column1":0,"qty":5}`, note: "no name"},
		{name: "one column", text: "city\nOslo\nSan Juan\n", rows: lines(`{"city":"Oslo"}`, `{"city":"San Juan"}`)},
		{name: "header only", text: "id,name\n", note: "no row"},
		{name: "empty cell between tabs", text: "a\tb\tc\nx\t\tz\n", rows: `{"a":"x","b":null,"c":"z"}`},
		{name: "commas inside semicolons", text: "name;size\nLee, A;1,5\nWu, B;2\n", rows: lines(`{"name":"Lee, A","size":1.5}`, `{"name":"Wu, B","size":2}`)},
		{
			name: "quoting", text: "a,b\n\"x,\r\n\"\"y\"\"\",5\" nail\n\" kept \",<\\\x1b\t>\n", lines: []int{2, 4},
			rows: lines(`{"a":"x,\n\"y\"","b":"5\" nail"}`, `{"a":" kept ","b":"<\\\u001b\t>"}`),
		},
		{
			name: "totals kept", text: "a,b\n1,2\nTotal,2\n", options: Options{Types: "a=text"},
			rows: lines(`{"a":"1","b":2}`, `{"a":"Total","b":2}`),
		},
		{name: "perhaps totals", text: "a,b\nx,2\nTotal,2\n", rows: lines(`{"a":"x","b":2}`, `{"a":"Total","b":2}`), note: "totals"},
	})
}

// oneColumn is a case whose column v holds cells and must give values; both are split at "|".
func oneColumn(cells, values, note string, options Options) readable {
	c := readable{name: cells, text: "k;v\n", options: options, note: note}
	var rows []string
	for cell := range strings.SplitSeq(cells, "|") {
		c.text += "x;" + cell + "\n"
	}
	for value := range strings.SplitSeq(values, "|") {
		rows = append(rows, `{"k":"x","v":`+value+`}`)
	}
	c.rows = lines(rows...)
	return c
}

func TestCSVTypes(t *testing.T) {
	var none Options
	number := Options{Types: "v=number"}
	testReadable(t, []readable{
		oneColumn("0|-5||9007199254740993|123456789012345678901234567890", "0|-5|null|9007199254740993|123456789012345678901234567890", "", none),
		oneColumn("1.50|.5|−2|1.2E+03|1e5|0E+00", "1.50|0.5|-2|1.2E+03|1e5|0E+00", "", none),
		oneColumn("10001|00501", `"10001"|"00501"`, "", none),
		oneColumn("1E5|0E8", `"1E5"|"0E8"`, "", none),
		oneColumn("+4712345678|555 123 456", `"+4712345678"|"555 123 456"`, "", none),
		oneColumn("192.168.100.200", `"192.168.100.200"`, "", none),
		oneColumn("01.02.2024|2024-01-02", `"01.02.2024"|"2024-01-02"`, "", none),
		oneColumn("TRUE|false|", "true|false|null", "", none),
		oneColumn("true|maybe", `"true"|"maybe"`, "", none),
		oneColumn("1,234|0,5", "1.234|0.5", "", none),
		oneColumn("1.234|25.000,75", "1234|25000.75", "", none),
		oneColumn("1,234|1,234.5", "1234|1234.5", "", none),
		oneColumn("1\u00a0234,5|1'000", "1234.5|1000", "", none),
		oneColumn("1.234", "1234", "", Options{Decimal: "comma"}),
		oneColumn("1.234", "1.234", "", Options{Decimal: "point"}),
		oneColumn("1|n/a|2", `"1"|"n/a"|"2"`, `in:3: column "v" is read as text because of "n/a"; for numbers, pass --types v=number`, none),
		oneColumn("$5|$6", `"$5"|"$6"`, "plain numbers", none),
		oneColumn("007|+3|(4.5)|6-|n/a|1 000", "7|3|-4.5|-6|null|1000", "", number),
		oneColumn("1|true|", `"1"|"true"|null`, "", Options{Types: " v = TEXT ,"}),
		oneColumn("True|NA", "true|null", "", Options{Types: "v=boolean"}),
		{name: "another column shows the mark", text: "a;b\n1.200;0,25\n", rows: `{"a":1200,"b":0.25}`, note: "read as 1200"},
		{name: "points between commas", text: "a,b\n1.200,x\n", rows: `{"a":1.200,"b":"x"}`},
		{name: "quoted thousands", text: "a,b\n\"1,200\",0.5\n", rows: `{"a":1200,"b":0.5}`, note: "read as 1200"},
		{name: "quoted decimal comma", text: "a,b\n\"1,2\",x\n", rows: `{"a":1.2,"b":"x"}`, note: "a=text"},
		{name: "comma in a typed name", text: "\"a, b\",c\n1,2\n", options: Options{Types: "a, b=text,c=text"}, rows: `{"a, b":"1","c":"2"}`},
	})
}

func TestLastCellDecidesTheType(t *testing.T) {
	got := readAll(t, pipe("zip,n\n"+strings.Repeat("10001,1\n", 200_000)+"00501,2\n"), Options{})
	if got.err != nil || len(got.rows) != 200_001 {
		t.Fatalf("got %d rows, %v", len(got.rows), got.err)
	}
	if want := `{"zip":"10001","n":1}`; got.rows[0] != want {
		t.Errorf("got %s, want %s", got.rows[0], want)
	}
}

func TestCSVFaults(t *testing.T) {
	testRefusals(t, problem.InvalidFile, []refusal{
		{name: "thousands or decimals", text: "a;b\nx;7\ny;1.234\n", at: "in:3", cause: `"1.234" in column "b" could be 1.234 or 1234`, mend: "--decimal"},
		{name: "quoted thousands alone", text: "a,b\nx,\"1,234\"\n", at: "in:2", cause: "1234 or 1.234", mend: "--decimal"},
		{name: "columns disagree", text: "a;b;c\n0.5;0,5;1.234\n", at: "in:2", cause: `"1.234"`, mend: "--decimal"},
		{name: "mixed marks", text: "a;b\nx;1.5\ny;2,5\n", at: "in:3", cause: `"1.5" on line 2`, mend: "b=text"},
		{name: "not the declared number", text: "a,b\nx,1\ny,many\n", options: Options{Types: "b=number"}, at: "in:3", cause: `"many"`},
		{name: "not the declared boolean", text: "a,b\nx,1\n", options: Options{Types: "b=boolean"}, at: "in:2", cause: "true or false"},
		{name: "short row", text: "a,b,c\n1,2,3\n4,5\n", at: "in:3", cause: "has 2 cells"},
		{name: "every row short", text: "a;b;c\nx\ny\n", at: "in:2", cause: "has 1 cell"},
		{name: "long row", text: "a,b\n1,2\n3,4\n5,x,y\n", at: "in:4", cause: "has 3 cells", mend: "quotes"},
		{name: "unclosed quote", text: "a,b\n1,2\n3,\"x\n4,y\n", at: "in:3", cause: "never closed"},
		{name: "quote closed by a later row", text: "a,b\n1,\"x\n2,\"y\"\n", at: "in:2", cause: "on line 3"},
		{name: "two separators", text: "x, m;y, m\n1,5;2,5\n", at: "in:1", mend: "--delimiter"},
		{name: "no header", text: "Ann,31\nBo,42\n", at: "in:1", cause: `"31"`, mend: "column names"},
		{name: "one column of decimal commas", text: "price\n1,5\n2,25\n", at: "in:2", mend: "--delimiter ';'"},
		{name: "one column of names", text: "name\nLee, Ann\nWu, Bo\n", at: "in:1", mend: "--header-line 2"},
		{name: "two header rows", text: "Who,,What,\na,b,c,d\nw,x,y,z\n", at: "in:1", mend: "--header-line 2"},
		{name: "units", text: "item,mass,price\n,kg,$\nx,1,2\ny,3,4\n", at: "in:2", cause: `"kg"`, mend: "delete the line"},
		{name: "a dash for units", text: "item,count\n,-\nx,1\ny,3\n", at: "in:2", cause: "units"},
		{name: "totals", text: "a,b,c\nx,p,1\ny,q,2\nTotal,,3\n", at: "in:4", cause: "totals", mend: "a=text"},
		{name: "repeated header", text: "a,b\n1,2\n" + utf8Mark + "a,b\n3,4\n", at: "in:3", cause: "appears again"},
		{name: "same name twice", text: "a,b,a\n1,2,3\n", at: "in:1", cause: "columns 1 and 3"},
		{name: "header line past the end", text: "a,b\n1,2\n", options: Options{HeaderLine: 9}, at: "in:9", cause: "ends before"},
		{name: "too wide", text: "a,b\n1,2\n" + strings.Repeat(",", maxColumns), at: "in:3", cause: "16384 columns"},
		{name: "too large", text: "a,b\n1,\"" + strings.Repeat("x\n", 40), options: Options{MaxRowBytes: 50}, at: "in:2", cause: "50 bytes"},
		{name: "too large once escaped", text: "a,b\n1,x" + strings.Repeat("\x01", 20) + "x\n", options: Options{MaxRowBytes: 50}, at: "in:2", cause: "50 bytes"},
		{name: "too large as JSON", text: "a,b\n1,2\n", options: Options{MaxRowBytes: 12}, at: "in:2", cause: "12 bytes"},
	})
}

func TestWrongOptions(t *testing.T) {
	const table = "zip,qty\n1,2\n"
	testRefusals(t, problem.Usage, []refusal{
		{name: "format", text: table, options: Options{Format: "xml"}, cause: "--format"},
		{name: "encoding", text: table, options: Options{Encoding: "morse"}, cause: "--encoding"},
		{name: "delimiter", text: table, options: Options{Delimiter: `"`}, cause: "--delimiter"},
		{name: "decimal", text: table, options: Options{Decimal: "x"}, cause: "--decimal"},
		{name: "header line", text: table, options: Options{HeaderLine: -1}, cause: "--header-line"},
		{name: "unknown type", text: table, options: Options{Types: "zip=date"}, cause: "zip=date", mend: "text, number"},
		{name: "no type", text: table, options: Options{Types: "zip=text,qty"}, cause: `"qty"`},
		{name: "unknown column", text: table, options: Options{Types: "zpi=text"}, at: "in:1", mend: `did you mean "zip"`},
		{name: "types on JSON", text: "{}\n", options: Options{Types: "zip=text"}, at: "in", cause: "is for CSV"},
	})
}
