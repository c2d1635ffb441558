// Package journaltest lets fuzz targets past a segment's checksums. It follows
// docs/formats.md, and shares no code with the journal.
package journaltest

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"testing"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/wire"
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

const segmentHeader, batchHeader, pageHeader = 56, 52, 8

// Mend returns a copy of a segment in which each checksum that can be reached matches.
func Mend(segment []byte) []byte {
	if segment = slices.Clone(segment); len(segment) < segmentHeader {
		return segment
	}
	le.PutUint32(segment[52:], crc32.Checksum(segment[:52], castagnoli))
	salt, previous := le.Uint32(segment[12:]), le.Uint32(segment[40:])
	for at := segmentHeader; len(segment)-at >= batchHeader; {
		h := segment[at:]
		stored, notes := int(le.Uint32(h[48:])), int(le.Uint32(h[28:]))
		le.PutUint32(h[16:], previous)
		if body := h[batchHeader:]; stored+notes <= len(body) {
			sum := crc32.Checksum(body[:stored], castagnoli)
			if stored != int(le.Uint32(h[24:])) {
				sum = mendPages(body[:stored])
			}
			previous = crc32.Update(crc32.Update(sum, castagnoli, body[stored:stored+notes]), castagnoli, h[16:48])
			le.PutUint32(h[12:], previous)
		}
		le.PutUint32(h[4:], crc32.Update(salt^uint32(at), castagnoli, h[8:batchHeader]))
		at += batchHeader + stored + notes
	}
	return segment
}

func mendPages(pages []byte) (sum uint32) {
	for sound := true; sound && len(pages) >= pageHeader; {
		le.PutUint32(pages, sum)
		records := make([]byte, min(le.Uint32(pages[4:]), 1<<20))
		pages, sound = wire.Unpack(records, pages[pageHeader:])
		sum = crc32.Update(sum, castagnoli, records)
	}
	return sum
}

// Contents returns a file's bytes.
func Contents(t testing.TB, folder disk.Folder, name string) []byte {
	t.Helper()
	file, err := folder.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	contents, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<30))
	if err = errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	return contents
}

// Put makes a file.
func Put(t testing.TB, folder disk.Folder, name string, contents []byte) {
	t.Helper()
	err := disk.WriteWhole(folder, name, func(w io.Writer) error {
		_, err := w.Write(contents)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
