package rows

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/problem"
)

func TestJSONShapes(t *testing.T) {
	const a, b = `{"z":9007199254740993,"a":1.50}`, `{"s":"} \" ]\\"}`
	both := lines(a, b)
	const prettyA = "{\n  \"z\": 9007199254740993,\n  \"a\": 1.50\n}"
	testReadable(t, []readable{
		{name: "lines", text: both + "\n", rows: both, lines: []int{1, 2}},
		{name: "no final line end", text: both, rows: both},
		{name: "CRLF and blank lines", text: "\r\n" + a + "\r\n  \r\n" + b + "\r\n\r\n", rows: both, lines: []int{2, 4}},
		{name: "CR", text: a + "\r" + b + "\r", rows: both, lines: []int{1, 2}},
		{name: "joined files", text: utf8Mark + a + "\n" + utf8Mark + b, rows: both},
		{name: "concatenated", text: a + b, rows: both, lines: []int{1, 1}},
		{name: "lone pretty object", text: prettyA, rows: a},
		{name: "pretty objects", text: prettyA + "\n" + b, rows: both, lines: []int{1, 5}},
		{name: "comma first", text: "{ \"a\": 1\n, \"b\"\n: 2\n}", rows: `{"a":1,"b":2}`},
		{name: "array", text: "[" + a + "," + b + "]", rows: both, lines: []int{1, 1}},
		{name: "pretty array", text: strings.ReplaceAll("[\n"+prettyA+",\n"+b+"\n]\n", "\n", "\r\n"), rows: both, lines: []int{2, 6}},
		{name: "array of anything", text: `[1,"a",[2, 3],null,-0.5e3]`, rows: lines("1", `"a"`, "[2,3]", "null", "-0.5e3")},
		{name: "array from true", text: `[true,false]`, rows: "true\nfalse"},
		{name: "empty array", text: " [ ] "},
		{name: "empty", text: "\n", note: "empty"},
		{name: "numbers", text: "1\n2\n300", rows: "1\n2\n300", lines: []int{1, 2, 3}},
		{name: "arrays as rows", text: "[1, 2]\n[]\n7", options: Options{Format: "jsonl"}, rows: "[1,2]\n[]\n7"},
		{name: "strings as rows", text: "\"a\"\n\"b\"\n", options: Options{Format: "json"}, rows: "\"a\"\n\"b\""},
		{name: "at the size limit", text: "{\"a\":123}\r\n{\"a\":456}", options: Options{MaxRowBytes: 9}, rows: "{\"a\":123}\n{\"a\":456}"},
	})
}

func TestJSONFaults(t *testing.T) {
	const good = "{\"a\":1}\n"
	testRefusals(t, problem.InvalidFile, []refusal{
		{name: "column counts characters", text: good + `{"é":NaN}`, at: "in:2:6", cause: "NaN", mend: "null"},
		{name: "cut line", text: good + "{\"a\":2\n" + good, at: "in:2:7", cause: "cut short"},
		{name: "cut after a key", text: "{\"a\":\n" + good + good, at: "in:1:6", cause: "cut short"},
		{name: "cut string", text: good + "{\"a\":\"x\n" + good, at: "in:2:6", cause: "closing quote"},
		{name: "cut file", text: good + `{"a":[1`, at: "in:2:8", cause: "cut short"},
		{name: "inside a pretty row", text: good + "{\n \"a\": 1\n \"b\": 2\n}", at: "in:4:2", cause: "starts on line 2"},
		{name: "trailing comma", text: `{"a":1,}`, at: "in:1:8", mend: "delete the comma"},
		{name: "commas between lines", text: "{\"a\":1},\n" + good, at: "in:1:8", mend: "commas between rows"},
		{name: "Python", text: `[{'a': 1}]`, at: "in:1:3", mend: "double quotes"},
		{name: "comment", text: "// made today\n" + good, at: "in:1:1", mend: "no comments"},
		{name: "stray first line", text: "Fetching rows\n" + good + good, at: "in:1:1", cause: "Fetching", mend: "--format csv"},
		{name: "fence", text: "```json\n" + good + "```\n", at: "in:1", cause: "code fence"},
		{name: "web page", text: "<!DOCTYPE html>\n<p>Sign in\n", at: "in:1", cause: "HTML"},
		{name: "unclosed array", text: "[\n{},\n{}\n", at: "in:4:1", cause: "closing ]"},
		{name: "comma ends array", text: "[{},]", at: "in:1:5", cause: "comma after"},
		{name: "no comma in array", text: "[{}\n{}]", at: "in:2:1", mend: "put a comma"},
		{name: "two commas in array", text: "[1,,2]", at: "in:1:4", cause: "expected a value"},
		{name: "array on each line", text: "[1]\n[2]\n", at: "in:2:1", mend: "--format jsonl"},
		{name: "strings or CSV", text: "\"a\"\n\"b\"\n", at: "in:1", cause: `"a"`, mend: "--format"},
		{name: "pretty as lines", text: "{\n}\n", options: Options{Format: "jsonl"}, at: "in:1:2", mend: "--format json"},
		{name: "two on a strict line", text: "{} {}\n", options: Options{Format: "jsonl"}, at: "in:1:4", cause: "nothing after"},
		{name: "too large", text: good + `{"a":"0123456789"}` + "\n", options: Options{MaxRowBytes: 17}, at: "in:2", cause: "17 bytes"},
		{name: "only blank space", text: strings.Repeat(" ", 70000) + "[1,2]", at: "in:1", cause: "blank space"},
	})
}

func TestRowsSurviveChunkBoundaries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var want, pretty []string
	for i := range 4000 {
		size := random.IntN(100)
		if i%1500 == 700 {
			size = chunkBytes
		}
		row := fmt.Sprintf(`{"n":%d,"s":"%s"}`, i, strings.Repeat(`é\"`, size))
		indented, err := json.MarshalIndent(json.RawMessage(row), "", "\t")
		if err != nil {
			t.Fatal(err)
		}
		want, pretty = append(want, row), append(pretty, string(indented))
	}
	for name, c := range map[string]struct {
		text     string
		lastLine int
	}{
		"lines":        {lines(want...), 4000},
		"array":        {"[" + strings.Join(want, ",") + "]", 1},
		"pretty":       {lines(pretty...), 4*4000 - 3},
		"concatenated": {strings.Join(want, ""), 1},
	} {
		got := readAll(t, pipe(c.text), Options{})
		if got.err != nil || !cmp.Equal(want, got.rows) {
			t.Errorf("%s: the %d rows differ from those written; error: %v", name, len(got.rows), got.err)
		} else if last := got.lines[len(want)-1]; last != c.lastLine {
			t.Errorf("%s: the last row is on line %d, want %d", name, last, c.lastLine)
		}
	}
}

func TestColumnFarIntoOneLine(t *testing.T) {
	const count = 100_000
	got := readAll(t, strings.NewReader("["+strings.Repeat(`{"é":1},`, count)+"oops]"), Options{})
	if want := fmt.Sprintf("in:1:%d:", 8*count+2); got.err == nil || !strings.HasPrefix(got.err.Error(), want) {
		t.Errorf("got %v, want an error at %s", got.err, want)
	}
}
