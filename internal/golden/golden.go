// Package golden holds a test to a file of promises, one a line. Such a file only grows.
package golden

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add new lines to the golden files; none is ever removed")

// Check compares lines with the file at path, in any order. A line of the file that is not among them is a broken
// promise, and fails the test whatever the flags. A line that is not in the file fails it until -update adds it.
func Check(t testing.TB, path string, lines []string) {
	t.Helper()
	check(t, path, lines, *update)
}

func check(t testing.TB, path string, lines []string, update bool) {
	t.Helper()
	if i := slices.IndexFunc(lines, func(line string) bool { return line == "" || strings.ContainsAny(line, "\r\n") }); i >= 0 {
		t.Errorf("%q cannot be a line of %s: it is empty or has a line break", lines[i], path)
		return
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
		return
	}
	promised := sorted(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' }))
	lines = sorted(lines)

	if broken := without(promised, lines); len(broken) > 0 {
		t.Errorf("%s promises what is now gone or changed. Programs rely on it, so put it back:\n%s", path, strings.Join(broken, "\n"))
	}
	added := without(lines, promised)
	if len(added) == 0 {
		return
	}
	if !update {
		t.Errorf("%s lacks these lines. To promise them for good, run this test with -update:\n%s", path, strings.Join(added, "\n"))
		return
	}
	all := strings.Join(sorted(append(promised, added...)), "\n") + "\n"
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(all), 0o644)); err != nil {
		t.Error(err)
	}
}

func sorted(lines []string) []string { return slices.Compact(slices.Sorted(slices.Values(lines))) }

// without returns the lines that are not among others, which is sorted.
func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	})
}
