package httpapi

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAPassageEndsOnlyBetweenEvents(t *testing.T) {
	reason, _ := json.Marshal(errStreamEnded)
	long := append(binary.BigEndian.AppendUint64([]byte{frameFinal | frameText, sizeIn8Bytes}, 3), "\x88\n\n"...)
	const ping = "\x89\x00"
	for name, c := range map[string]struct {
		framing func() framing
		events  []string
	}{
		"SSE": {func() framing { return &eventFraming{} }, []string{"id: 1\ndata: {}\n\n", ": ping\n\n", "data: 2\n\n"}},
		"WebSocket": {func() framing { return &socketFraming{} }, []string{
			"\x81\x02{}", ping, string(appendFrame(nil, frameText, make([]byte, 130))), string(long), "\x01\x01{" + ping + "\x80\x01}",
		}},
	} {
		all, farewell, ends := strings.Join(c.events, ""), string(c.framing().farewell(reason)), []int{0}
		for _, event := range c.events {
			ends = append(ends, ends[len(ends)-1]+len(event))
		}
		for at := range len(all) {
			next, between := slices.BinarySearch(ends, at)
			lost := io.MultiReader(iotest.OneByteReader(strings.NewReader(all[:at])), iotest.ErrReader(io.ErrUnexpectedEOF))
			got, err := io.ReadAll(&passage{upstream: io.NopCloser(lost), framing: c.framing()})
			if between && (err != nil || string(got) != all[:at]+farewell) || !between && (!errors.Is(err, io.ErrUnexpectedEOF) || string(got) != all[:at]) {
				t.Fatalf("%s, lost after %d bytes: %q, %v", name, at, got, err)
			}

			p, stopped := &passage{upstream: io.NopCloser(strings.NewReader(all)), framing: c.framing()}, new(bytes.Buffer)
			_, _ = io.CopyN(stopped, p, int64(at))
			p.stop()
			if _, err := io.Copy(stopped, p); err != nil || stopped.String() != all[:ends[next]]+farewell {
				t.Fatalf("%s, stopped after %d bytes: %q, %v", name, at, stopped, err)
			}
		}
	}
}

func TestAPassageAddsNothingToAStreamThatItsUpstreamHasEnded(t *testing.T) {
	for stream, framing := range map[string]framing{"data: 1\n\n": &eventFraming{}, "\x88\x02\x03\xe9": &socketFraming{}} {
		if got, err := io.ReadAll(&passage{upstream: io.NopCloser(strings.NewReader(stream)), framing: framing}); err != nil || string(got) != stream {
			t.Errorf("%q became %q, %v", stream, got, err)
		}
	}
}
