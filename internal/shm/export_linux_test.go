package shm

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unsafe"
)

// Scribble overwrites a little of the memory: half the time a cursor or a flag, with a value that is nearly right.
func (c *Conn) Scribble(random *rand.Rand) {
	posts := []*post{c.in.own, c.in.peer, c.out.own, c.out.peer}
	switch p := posts[random.IntN(len(posts))]; random.IntN(4) {
	case 0:
		p.cursor.Add(uint64(random.Int64N(1<<random.IntN(22)) * int64(1-2*random.IntN(2))))
	case 1:
		p.asleep.Store(random.Uint32N(2))
	default:
		all := c.all()
		all[random.IntN(len(all)>>random.IntN(12))] = byte(random.Uint32())
	}
}

func (c *Conn) all() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(c.memory)), memoryBytes) }

// Mappings counts this process's views of shared memory.
func Mappings(t *testing.T) int {
	t.Helper()
	maps, err := os.ReadFile("/proc/self/maps")
	check(t, err)
	return strings.Count(string(maps), "memfd:ordo")
}
