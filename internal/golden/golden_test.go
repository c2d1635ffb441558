package golden

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// complaints stands in for a test, and keeps what would have failed it.
type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Error(args ...any)                 { c.text += fmt.Sprint(args...) }
func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestAFileOnlyGrows(t *testing.T) {
	for _, c := range []struct {
		name, before     string
		lines            []string
		update           bool
		complaint, after string
	}{
		{"the same in another order", "a\r\nb\r\n", []string{"b", "a", "b"}, false, "", "a\r\nb\r\n"},
		{"a new line", "a\n", []string{"a", "b"}, false, "-update:\nb", "a\n"},
		{"a new line, updating", "b\n", []string{"b", "a"}, true, "", "a\nb\n"},
		{"a lost line", "a\nb\n", []string{"a"}, false, "put it back:\nb", "a\nb\n"},
		{"a changed line, updating", "a\nb\n", []string{"a", "c"}, true, "put it back:\nb", "a\nb\nc\n"},
		{"no file", "", []string{"a"}, false, "-update:\na", ""},
		{"no file, updating", "", []string{"a"}, true, "", "a\n"},
		{"a line break", "a\n", []string{"a", "b\nc"}, true, "line break", "a\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "golden.txt")
			if c.before != "" {
				if err := os.WriteFile(path, []byte(c.before), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			got := &complaints{TB: t}
			check(got, path, c.lines, c.update)
			if !strings.Contains(got.text, c.complaint) || (got.text == "") != (c.complaint == "") {
				t.Errorf("it complained %q, want %q", got.text, c.complaint)
			}
			if after, _ := os.ReadFile(path); string(after) != c.after {
				t.Errorf("the file holds %q, want %q", after, c.after)
			}
		})
	}
}
