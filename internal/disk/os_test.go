package disk_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk"
)

func TestLargeAndSmallWritesReadBackThroughAnotherHandle(t *testing.T) {
	folder, err := disk.Own(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	writer, err := folder.Create("file")
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader, err := folder.Open("file")
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	var want []byte
	for round := range 100 {
		p := make([]byte, random.IntN(1<<random.IntN(24)))
		_, _ = source.Read(p)
		offset := len(want) - random.IntN(min(len(want), 100000)+1)
		want = append(want[:offset], append(p, want[min(len(want), offset+len(p)):]...)...)
		if n, err := writer.WriteAt(p, int64(offset)); n != len(p) || err != nil {
			t.Fatalf("wrote %d of %d: %v", n, len(p), err)
		}
		from := max(0, offset-10000)
		got := make([]byte, len(want)-from)
		if _, err := reader.ReadAt(got, int64(from)); err != nil || !bytes.Equal(got, want[from:]) {
			t.Fatalf("round %d: %d bytes at %d read back differently (%v)", round, len(p), offset, err)
		}
	}
}
