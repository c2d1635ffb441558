package disk

import (
	"bytes"
	"os"
	"testing"
)

func createIn(t *testing.T, path string) *osFile {
	t.Helper()
	file, err := (&Directory{path: path}).Create("file")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file.(*osFile)
}

func blocksOf(fill byte, count int) []byte {
	return append(Memory(count * BlockBytes)[:0], bytes.Repeat([]byte{fill}, count*BlockBytes)...)
}

func TestAWriteThatGrowsAFileIsLeftToASyncOfItsOwn(t *testing.T) {
	f := createIn(t, t.TempDir())
	if err := WriteThrough(f, blocksOf(1, 2), 0); err != nil {
		t.Fatal(err)
	}
	for _, write := range []struct {
		block int64
		grows bool
	}{{0, false}, {1, true}, {2, true}} {
		done, err := f.bulk.writeThrough(f.File, blocksOf(2, 2), write.block*BlockBytes)
		if want := !write.grows && !f.bulk.unsupported && f.bulk.heedsDSync; done != want || err != nil {
			t.Errorf("%+v: done %v, %v", write, done, err)
		}
	}
}

func TestAnUnknownFileSystemIsNotTrustedToSyncAsItWrites(t *testing.T) {
	path, err := os.MkdirTemp("/dev/shm", "ordo")
	if err != nil {
		t.Skip("there is no tmpfs to stand for one:", err)
	}
	defer os.RemoveAll(path)
	f := createIn(t, path)
	if err := WriteThrough(f, blocksOf(1, 16), 0); err != nil {
		t.Fatal(err)
	}
	if done, err := f.bulk.writeThrough(f.File, blocksOf(2, 1), 0); done || err != nil {
		t.Errorf("done %v, %v", done, err)
	}
}

func TestWhatIsWrittenThroughReplacesWhatThePageCacheHeld(t *testing.T) {
	for _, direct := range []bool{true, false} {
		f := createIn(t, t.TempDir())
		f.bulk.unsupported = !direct
		for round, count := range []int{1, 1, 20, 3, 20} {
			want := blocksOf(byte(round+1), count)
			if _, err := f.WriteAt([]byte("not yet synced"), BlockBytes); err != nil {
				t.Fatal(err)
			}
			if err := WriteThrough(f, want, BlockBytes); err != nil {
				t.Fatal(err)
			}
			got := make([]byte, len(want))
			if _, err := f.ReadAt(got, BlockBytes); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("direct %v: round %d reads back differently (%v)", direct, round, err)
			}
		}
	}
}
