package follower

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
)

func FuzzFramesFromUpstream(f *testing.F) {
	_, _, records, _ := wire.ReadLive(live(1, 1, false))
	cached := append(make([]byte, 8), records...)
	f.Add(cached, live(1, 2, false, true), live(1, 4, true, false))
	for id := range wire.SystemTypes {
		f.Add([]byte{}, live(1, 1, true), live(id, 2, false))
	}
	f.Fuzz(func(t *testing.T, snapshot, first, second []byte) {
		into := relay.New(1, nil, registry.New())
		held, err := load(into, snapshot, nil)
		var sent []byte
		for _, body := range [][]byte{first, second} {
			if err != nil {
				return
			}
			_, _, records, _ := wire.ReadLive(body)
			sent = append(sent, records...)
			if held, err = apply(into, slices.Clone(body), held); err != nil {
				return
			}
			var unfinished []byte
			for r := range wire.Records(sent) {
				if unfinished = append(unfinished, r...); !r.Continues() {
					unfinished = nil
				}
			}
			if !bytes.Equal(held, unfinished) {
				t.Fatalf("it holds %x, and the unfinished batch is %x", held, unfinished)
			}
		}
	})
}
