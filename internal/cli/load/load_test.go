package load

import (
	"encoding/binary"
	"strings"
	"testing"
)

func TestCheckerRefusesAnyBreakInTheOrder(t *testing.T) {
	payload := func(index uint64) []byte { return append(binary.BigEndian.AppendUint64(nil, index), 0) }
	for want, third := range map[string][]byte{
		"message 3 arrived in place of message 2": payload(3),
		"message 1 arrived in place of message 2": payload(1),
		"message 2 arrived with 4 of its 9 bytes": payload(2)[:4],
	} {
		c := checker{payloadBytes: LeastPayloadBytes}
		for index := range uint64(2) {
			if _, err := c.next(payload(index)); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := c.next(third); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
