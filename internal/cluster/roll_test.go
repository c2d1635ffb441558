package cluster

import (
	"bytes"
	"fmt"
	"testing"
)

func FuzzTheRollHoldsOnlyOtherNodesAndStaysSmall(f *testing.F) {
	var crowd []byte
	for i := range 2 * mostMembers {
		crowd = fmt.Appendf(crowd, "{\"address\":\"node:%d\",\"role\":\"standby\",\"ready\":true}\n", i)
	}
	f.Add(crowd)
	f.Add([]byte("null\n{}\n{\"address\":\"own\"}\n{\"address\":\"a\",\"sequenceNumber\":1}\n{\"address\":\"a\"}"))
	f.Fuzz(func(t *testing.T, calls []byte) {
		var r roll
		for text := range bytes.Lines(calls) {
			r.note(text, "own")
		}
		taken := map[string]bool{"": true, "own": true}
		for i, m := range r.present() {
			// A byte that is not UTF-8 becomes three.
			if taken[m.Address] || i == mostMembers || len(m.Address)+len(m.Role) > 3*mostCallBytes {
				t.Fatalf("member %d is %+v", i, m)
			}
			taken[m.Address] = true
		}
	})
}
