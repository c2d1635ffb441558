package nodes_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// members returns count of them, each numbered by format.
func members(count int, format string) string {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprintf(format, i)
	}
	return "{" + strings.Join(all, ",") + "}"
}

func TestANodeThatWouldRepeatItsInputVastlyRefusesBeforeItTakesTheMemory(t *testing.T) {
	long := `"` + strings.Repeat("x", 1<<20) + `"`
	for typ, c := range map[string]behaviour{
		"MAPPER":         {"mapping: " + members(500, "f%d: payload"), long, "PayloadTooLargeException"},
		"SPLITTER":       {"itemsPath: payload\nheaderMapping: " + members(500, "f%d: payload"), long, "PayloadTooLargeException"},
		"CONTENT_FILTER": {"{mode: EXCLUDE, paths: [a], flatten: true}", "{" + long + ":" + members(500, `"f%d":1`) + "}", "PayloadTooLargeException"},
	} {
		if size := allocated(func() { check(t, typ, []behaviour{c}) }); size > 32<<20 {
			t.Errorf("%s took %d bytes to refuse a result of 500 MiB", typ, size)
		}
	}
}
