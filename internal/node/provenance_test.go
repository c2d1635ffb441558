package node_test

import (
	"fmt"
	"testing"

	"github.com/ordo-bus/ordo/internal/node"
)

func TestDerivedSeedsDifferAndPrintAsHex(t *testing.T) {
	seen := map[string]bool{}
	for _, root := range []node.Seed{{}, node.NewSeed("a", "bc"), node.NewSeed("ab", "c")} {
		for n := range uint64(100 * 100) {
			seed := root.Derive(n / 100).Derive(n % 100)
			if got, want := seed.String(), fmt.Sprintf("%016x%016x", seed.High, seed.Low); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
			if seen[seed.UUID()] {
				t.Fatalf("%s came twice", seed.UUID())
			}
			seen[seed.UUID()] = true
		}
	}
}
