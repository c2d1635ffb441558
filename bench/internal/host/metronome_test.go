package host

import (
	"testing"
	"time"
)

func TestAMetronomeIsNeverEarly(t *testing.T) {
	const period = time.Millisecond
	first := time.Now().Add(5 * period)
	beats, err := NewMetronome(first, period)
	if err != nil {
		t.Fatal(err)
	}
	defer beats.Close()
	for beat := range 5 {
		if err := beats.Wait(); err != nil || time.Since(first) < time.Duration(beat)*period {
			t.Fatalf("beat %d came %v after the first was due (error %v)", beat, time.Since(first), err)
		}
	}
}
