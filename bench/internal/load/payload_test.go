package load

import (
	"bytes"
	"compress/flate"
	"errors"
	"testing"
)

func TestFillerDoesNotCompress(t *testing.T) {
	var filler []byte
	for number := range uint64(1000) {
		filler = append(filler, numbered(number)[8:trailerOffset]...)
	}
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestCompression)
	_, err := packer.Write(filler)
	if err := errors.Join(err, packer.Close()); err != nil || packed.Len() < len(filler) {
		t.Errorf("%d bytes were packed into %d (error %v)", len(filler), packed.Len(), err)
	}
}

// BenchmarkHarness is what the harness itself spends on a message.
func BenchmarkHarness(b *testing.B) {
	rig, s := &Rig{payload: newPayload(), stamp: stamp}, &subscriber{}
	s.inBursts.Store(true)
	for b.Loop() {
		rig.next()
		s.Deliver(rig.payload)
	}
}
