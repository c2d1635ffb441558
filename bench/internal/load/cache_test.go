package load

import (
	"context"
	"io"
	"testing"
	"time"
)

// playedCache gives each subscriber these messages, and nothing more.
type playedCache struct {
	Cache
	numbers []uint64
}

func (c playedCache) Subscribe(_ context.Context, sink Sink) (io.Closer, error) {
	payload := newPayload()
	for _, number := range c.numbers {
		stamp(payload, number)
		sink.Deliver(payload)
	}
	return io.NopCloser(nil), nil
}

func TestAJoinEndsOnlyWithEveryTopicAndNoStaleValue(t *testing.T) {
	for name, c := range map[string]struct {
		numbers []uint64
		sound   bool
	}{
		"all, one of them updated": {[]uint64{1, 3, 4, 2}, true},
		"one missing":              {[]uint64{0, 1, 3}, false},
		"a repeat":                 {[]uint64{0, 1, 1, 2}, false},
		"a value gone back":        {[]uint64{3, 0, 1, 2}, false},
	} {
		patience := time.Minute
		if !c.sound {
			patience = 10 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		if _, err := Join(ctx, playedCache{numbers: c.numbers}, 3); (err == nil) != c.sound {
			t.Errorf("%s: got %v", name, err)
		}
		cancel()
	}
}
