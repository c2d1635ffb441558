package gen_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
	"github.com/ordo-bus/ordo/internal/codec/sbe/gen"
)

var update = flag.Bool("update", false, "rewrite examples/sbe/quote/quote.go")

func TestTheExampleIsFresh(t *testing.T) {
	const example = "../../../../examples/sbe/quote/quote"
	schema, err := sbe.Load(example + ".xml")
	check(t, err)
	want, err := gen.Source(schema, "")
	check(t, err)
	if *update {
		check(t, os.WriteFile(example+".go", want, 0o644))
	}
	got, err := os.ReadFile(example + ".go")
	check(t, err)
	if diff := cmp.Diff(string(want), strings.ReplaceAll(string(got), "\r\n", "\n")); diff != "" {
		t.Errorf("quote.go is stale; run this test with -update (-want +got):\n%s", diff)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
