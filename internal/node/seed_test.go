package node

import (
	"math/rand/v2"
	"testing"
)

// A mix that lost even half the bits would repeat an id only after billions of messages, which no test could wait for.
func TestBothNumbersCanBeFoundAgainInTheSeedOfAPair(t *testing.T) {
	random, root := rand.New(rand.NewPCG(1, 2)), NewSeed("a")
	for range 100 {
		a, b := random.Uint64(), random.Uint64()
		seed := root.DerivePair(a, b)
		low := seed.Low ^ scramble(seed.High)
		high := seed.High ^ scramble(low)
		if low ^= scramble(high); high^root.High != a || low^root.Low != b {
			t.Fatalf("%d and %d gave %s, which leads back to %d and %d", a, b, seed, high^root.High, low^root.Low)
		}
	}
}
