package load

import (
	"errors"
	"testing"
)

func numbered(number uint64) []byte {
	payload := newPayload()
	stamp(payload, number)
	return payload
}

func TestCheckerJudgesOrderAndCount(t *testing.T) {
	for name, test := range map[string]struct {
		delivered []uint64
		want      error
	}{
		"in order":   {[]uint64{0, 1, 2, 3}, nil},
		"gap":        {[]uint64{0, 1, 3}, ErrSkipped},
		"first lost": {[]uint64{1, 2, 3}, ErrSkipped},
		"swap":       {[]uint64{0, 2, 1, 3}, ErrSkipped},
		"repeat":     {[]uint64{0, 1, 1, 2}, ErrRepeated},
		"replay":     {[]uint64{0, 1, 2, 0}, ErrRepeated},
		"last lost":  {[]uint64{0, 1, 2}, ErrCount},
		"one extra":  {[]uint64{0, 1, 2, 3, 4}, ErrCount},
	} {
		t.Run(name, func(t *testing.T) {
			judge := func() error {
				var c checker
				for _, number := range test.delivered {
					if err := c.observe(numbered(number)); err != nil {
						return err
					}
				}
				return c.expect(4)
			}
			if err := judge(); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestCheckerRefusesDamagedPayloads(t *testing.T) {
	for name, payload := range map[string][]byte{
		"empty":      nil,
		"cut short":  numbered(0)[:PayloadBytes-1],
		"too long":   append(numbered(0), 0),
		"zeroed":     make([]byte, PayloadBytes),
		"two halves": append(numbered(0)[:PayloadBytes/2], numbered(1)[PayloadBytes/2:]...),
	} {
		if err := new(checker).observe(payload); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v, want %v", name, err, ErrDamaged)
		}
	}
}
