package problem_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/ordo-bus/ordo/internal/golden"
)

// The tests of statuses and of exit codes take their list from this file.
func TestCodesAreKept(t *testing.T) {
	source, err := os.ReadFile("codes.go")
	if err != nil {
		t.Fatal(err)
	}
	var codes []string
	for _, declared := range regexp.MustCompile(`Code += "(.+)"`).FindAllSubmatch(source, -1) {
		codes = append(codes, string(declared[1]))
	}
	golden.Check(t, "testdata/codes.txt", codes)
}
