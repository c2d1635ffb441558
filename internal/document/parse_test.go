package document_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/document"
)

func parse(name, text string) (*document.Value, error) {
	var report document.Report
	v := document.Parse(name, []byte(text), &report)
	return v, report.Err()
}

func TestKeyOrderAndDigitsAreKept(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"f.json", "{\"z\":\t9007199254740993, \"a\": [1.10, 1e999, null], \"s\": \"\\/<\\ud83d\\ude00\"}", `{"z":9007199254740993,"a":[1.10,1e999,null],"s":"/<😀"}`},
		{"f.yaml", "z: 123456789012345678901234567890\na: 1.10\n", `{"z":123456789012345678901234567890,"a":1.10}`},
		{"f.yaml", "[0x1F, +5, -.5, 2., 1_000, 00501, .inf, 2030-01-02, True, no, ~, '7']", `[31,5,-0.5,2.0,1000,"00501",".inf","2030-01-02",true,"no",null,"7"]`},
		{"f.yaml", "a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}\n200: *x\n---\n", `{"a":{"p":1,"q":2},"b":{"q":3,"p":1},"200":{"p":1,"q":2}}`},
		{"f.yaml", "[1e999, 0x10000000000000000, 1_, 1__0, 0b-1, 0o8, !!str 5, !!float '1', !!seq [], a ! b, '! c']", `[1e999,18446744073709551616,"1_","1__0","0b-1","0o8","5",1,[],"a ! b","! c"]`},
		{"stdin", "\xef\xbb\xbf{\"a\":1}\r\n", `{"a":1}`},
		{"stdin", "\xff\xfea\x00:\x00 \x001\x00", `{"a":1}`},
	} {
		v, err := parse(c.name, c.text)
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
		} else if got := string(v.JSON()); got != c.want {
			t.Errorf("%q\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestPositionsCountCharacters(t *testing.T) {
	for _, name := range []string{"f.json", "f.yaml"} {
		v, err := parse(name, "{\n  \"é\": [1,  \"x\"]}")
		if err != nil {
			t.Fatal(err)
		}
		if got, want := fmt.Sprint(v.Members[0].At, v.Get("é").Items[1].At), name+":2:3 "+name+":2:13"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for _, c := range []struct{ name, text, want string }{
		{"f.json", "", "f.json:1:1: the file is empty"},
		{"f.json", "{\"a\": 1,\n  }", "f.json:2:3: this is not valid JSON"},
		{"f.json", `{} {}`, "f.json:1:4: this is not valid JSON"},
		{"f.json", "{\"a\": 1,\n\"a\": 2}", `f.json:2:1: the key "a" is already on line 1`},
		{"f.json", "{\"a\": \"\xff\"}", "f.json:1:8: the file is not UTF-8"},
		{"f.json", strings.Repeat("[", 65) + strings.Repeat("]", 65), "nested more than 64 deep"},
		{"f.json", strings.Repeat(" ", document.MaxBytes+1), "over the limit"},
		{"f.yaml", "a: 1\nb:\n  c: x ? y : z\n", "f.yaml:3:3: this is not valid YAML"},
		{"f.yaml", "a: 1\na: 2", `f.yaml:2:1: the key "a" is already on line 1`},
		{"f.yaml", "a: 1\n---\nb: 2", "a second YAML document"},
		{"f.yaml", "condition: !payload.ok", "as a tag; put the value in quotes"},
		{"f.yaml", "é: 1\r\nb: 2\rcondition: ! payload.ok", `f.yaml:3:12: YAML reads "!" as a tag`},
		{"f.yaml", "{é: &x ! payload.ok}", `f.yaml:1:5: YAML reads "!" as a tag`},
		{"f.yaml", "condition: !!payload.ok", `reads "!!payload.ok" as a tag`},
		{"f.yaml", "a: !!binary aGk=", `reads "!!binary" as a tag`},
		{"f.yaml", "a: !!int x", `reads "!!int" as a tag`},
		{"f.yaml", "!key a: 1", `reads "!key" as a tag`},
		{"f.yaml", "a: 1\n---\n---\nb: 2", "f.yaml:3:1: a second YAML document"},
		{"f.yaml", "a: 1\nb: 2\n- c\n", "f.yaml:3:1: this is not valid YAML"},
		{"f.yaml", "a: 1\nb: [1, 2\nc: 3\n", "f.yaml:2:1: this is not valid YAML"},
		{"f.yaml", "{" + strings.Repeat("a,", 2_000_000) + "}", "more than 600000 commas"},
		{"f.yaml", strings.Repeat("-\n", 2_000_000), "more than 600000 commas"},
		{"f.yaml", "```yaml\na: 1\n```", "code fence"},
		{"f.yaml", "a:\u00a01\nb: 2", "no-break spaces"},
		{"f.yaml", "a:\n\tb: 2", "not tabs"},
		{"f.json", "{\n  // note\n}", "JSON has no comments"},
		{"f.json", "{“a”: 1}", "straight double quotes"},
		{"f.yaml", "? [a]\n: 1", "a key must be plain text"},
		{"f.yaml", "<<: 1", "merges objects"},
		{"f.yaml", "a: &a [*a]", "nested more than 64 deep"},
		{"f.yaml", laughs, "more than 200000 values"},
		{"f.yaml", "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a]", "expands to more than"},
	} {
		if _, err := parse(c.name, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestReportIsBounded(t *testing.T) {
	var report document.Report
	for line := range document.MaxFindings + 5 {
		report.Refuse(document.Position{File: "f", Line: line + 1, Column: 1}, "mend", "cause")
	}
	lines := strings.Split(report.Err().Error(), "\n")
	if last := lines[len(lines)-1]; len(lines) != document.MaxFindings+1 || !strings.Contains(last, "5 more problems") {
		t.Errorf("%d lines, ending %q", len(lines), last)
	}
}
