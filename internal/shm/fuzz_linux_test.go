package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/idle"
)

// Each step has the peer move a cursor by any amount, and this end then read or write.
// It must move just the bytes that a sound cursor allows, and refuse any other for good.
func FuzzRings(f *testing.F) {
	step := func(writes byte, by int32, size uint16) []byte {
		return binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32([]byte{writes}, uint32(by)), size)
	}
	f.Add(bytes.Join([][]byte{step(0, ringBytes, 40000), step(0, 9, 65535), step(1, 0, 65535), step(1, 7, 9), step(0, -1, 1)}, nil))
	f.Add(bytes.Join([][]byte{step(1, -ringBytes, 1), step(1, ringBytes+1, 1), step(0, ringBytes+1, 1)}, nil))
	laps := make([]byte, ringBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(laps)
	laps = append(laps, laps...)
	room := make([]byte, ringBytes)
	f.Fuzz(func(t *testing.T, steps []byte) {
		client, server := pair(t, idle.Park)
		check(t, server.SetDeadline(time.Now().Add(time.Minute)))
		copy(client.out.data[:], laps)
		var read, written uint64
		var spoiled bool
		for steps = steps[:min(len(steps), 7*64)]; len(steps) >= 7; steps = steps[7:] {
			by, p := uint64(int32(binary.LittleEndian.Uint32(steps[1:]))), room[:1+8*int(binary.LittleEndian.Uint16(steps[5:]))]
			client.in.own.asleep.Store(uint32(steps[0] >> 1))
			if steps[0]&1 == 1 {
				before := server.out.limit
				taken := client.in.own.cursor.Add(by)
				if written += uint64(server.WriteAtOnce(p)); client.in.peer.cursor.Load() != written || written > before && written-taken > ringBytes {
					t.Fatalf("%d bytes are written, with %d taken", written, taken)
				}
				continue
			}
			waiting := client.out.own.cursor.Add(by) - read
			if spoiled = spoiled || waiting > ringBytes; waiting == 0 && !spoiled {
				continue // the read would rightly wait
			}
			n, err := server.Read(p)
			if errors.Is(err, errScribbled) != spoiled || spoiled && n > 0 || !spoiled && uint64(n) != min(waiting, uint64(len(p))) {
				t.Fatalf("with %d bytes waiting it read %d, %v", waiting, n, err)
			}
			if !bytes.HasPrefix(laps[read%ringBytes:], p[:n]) {
				t.Fatalf("the bytes from %d on are not the ring's", read)
			}
			read += uint64(n)
		}
	})
}
