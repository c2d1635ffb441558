package follower

import (
	"errors"
	"testing"

	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// live returns a frame's body, with a record from first on for each of continues.
func live(id wire.TypeID, first uint64, continues ...bool) []byte {
	frame, start := wire.BeginLive(nil, 0)
	for i, more := range continues {
		r := wire.Record(wire.AppendRecord(nil, &wire.Draft{Type: id, Payload: []byte("?"), Header: message.Header{Topic: message.MustParseTopic("Q/s/g/i")}}))
		if r.Stamp(first+uint64(i), 0, 0); more {
			r.SetContinues()
		}
		frame = append(frame, r...)
	}
	return wire.EndLive(frame, start, first+uint64(len(continues))-1)[wire.FrameHeaderSize:]
}

func TestOnlyAnUnfinishedBatchIsHeldBack(t *testing.T) {
	into := relay.New(1, nil, registry.New())
	var held []byte
	for i, step := range []struct {
		body       []byte
		head, held uint64
	}{
		{live(1, 1, false, true), 1, 1},
		{live(1, 3, true), 1, 2},
		{live(1, 4), 1, 2},
		{live(1, 4, false, true, false, true), 6, 1},
		{live(1, 8, false), 8, 0},
		{live(1, 20), 19, 0},
	} {
		var err error
		held, err = apply(into, step.body, held)
		var count uint64
		for range wire.Records(held) {
			count++
		}
		if head, _ := into.Head(); err != nil || head.Sequence != step.head || count != step.held {
			t.Fatalf("after frame %d the head is %d and %d are held (%v); want %d and %d", i, head.Sequence, count, err, step.head, step.held)
		}
	}
}

func TestARecordThatCannotBeReadIsToldFromALostConnection(t *testing.T) {
	_, err := apply(relay.New(1, nil, registry.New()), live(wire.TypeEpoch, 1, false), nil)
	if _, stuck := errors.AsType[unreadable](err); !stuck {
		t.Errorf("got %v", err)
	}
}
