package bus_test

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/journal/journaltest"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
)

// mendBlocks returns a copy of a base or a checkpoint in which each checksum that can be reached matches.
func mendBlocks(file []byte) []byte {
	file = slices.Clone(file)
	var sum uint32
	for rest := file; len(rest) >= wire.FrameHeaderSize+4; {
		end := wire.FrameHeaderSize + int(binary.LittleEndian.Uint32(rest))
		if end > len(rest) || end < wire.FrameHeaderSize+4 {
			break
		}
		sum = crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), rest[wire.FrameHeaderSize-1:end-4])
		binary.LittleEndian.PutUint32(rest[end-4:], sum)
		rest = rest[end:]
	}
	return file
}

// Verifying a backup and restoring it must agree, and neither they nor a start on the result may crash.
func FuzzBackup(f *testing.F) {
	options := bus.Options{CacheTTL: 1 << 62, CacheMaxBytes: 1 << 20, Journal: journal.Options{Interval: time.Hour}}
	check := func(t testing.TB, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	folder := disktest.New()
	b, err := bus.Open(folder, options)
	check(f, err)
	for _, step := range []func() (any, error){
		func() (any, error) { return b.Names.Type("T", wire.SchemaJSON, b.Sequencer) },
		func() (any, error) { return b.Sequencer.Open(7, wire.SystemApplication) },
		func() (any, error) {
			return b.Sequencer.Commit(wiretest.Records(wiretest.Draft("a", "1"), wiretest.Draft("b", "2")))
		},
		func() (any, error) { return nil, b.Journal.Roll() },
		func() (any, error) { return nil, b.Checkpoint(f.Context()) },
		func() (any, error) {
			return b.Sequencer.Commit(append(wiretest.Records(wiretest.Void("b")), wire.Eviction(3)...))
		},
		func() (any, error) { return nil, b.Close() },
	} {
		_, err := step()
		check(f, err)
	}
	names, _ := folder.List()
	checkpointName := names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, ".checkpoint") })]
	baseName, segments := strings.TrimSuffix(checkpointName, "checkpoint")+"base", slices.DeleteFunc(names, func(name string) bool { return !journal.IsSegment(name) })
	segmentName := segments[len(segments)-1]
	f.Add(journaltest.Contents(f, folder, checkpointName), journaltest.Contents(f, folder, segmentName), uint16(0), []byte{})

	f.Fuzz(func(t *testing.T, base, segment []byte, patchAt uint16, patch []byte) {
		base, segment = mendBlocks(base), journaltest.Mend(segment)
		files := disktest.New()
		journaltest.Put(t, files, segmentName, segment)
		var id uint64
		var end journal.Tip
		if inspection, err := journal.Inspect(files, journal.Tip{Batch: 1 << 62}); err == nil {
			id = inspection.Bus
			inspection.Scan(0, func(batch journal.Batch, err error) bool { end = batch.Tip; return err == nil })
		}
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		manifest := fmt.Appendf(nil, `{"version":1,"bus":"%d","batch":%d,"sequence":%d,"checksum":%d,"bytes":%d}`, id, end.Batch, end.Sequence, end.Checksum, len(base)+len(segment))
		for i, contents := range [][]byte{manifest, base, segment} {
			check(t, writer.WriteHeader(&tar.Header{Name: []string{"ordo-backup.json", baseName, segmentName}[i], Size: int64(len(contents))}))
			_, _ = writer.Write(contents) // Close has the error
		}
		check(t, writer.Close())
		copy(archive.Bytes()[int(patchAt)%archive.Len():], patch)

		journaltest.Put(t, files, "backup", archive.Bytes())
		file, _ := files.Open("backup")
		verified, fault := bus.VerifyBackup(t.Context(), "backup", file, nil)
		restored := disktest.New()
		report, err := bus.Restore(t.Context(), "backup", &archive, restored, nil)
		if (err == nil) != (fault == nil) || report != verified {
			t.Fatalf("verify gives %v, %v; restore gives %v, %v", verified, fault, report, err)
		}
		if left, _ := restored.List(); err != nil {
			if len(left) > 0 {
				t.Fatalf("a failed restore left %v", left)
			}
			return
		}
		b, err := bus.Open(restored, options)
		if err != nil { // a restore does not read the payloads of Ordo's own messages
			if !strings.Contains(err.Error(), "message ") && !problem.Has(err, problem.Corrupt) {
				t.Fatal(err)
			}
			return
		}
		defer b.Close()
		for sequence := range min(report.Base, 8) {
			if r, err := b.BaseValue(sequence + 1); r != nil && r.Sequence() != sequence+1 {
				t.Fatalf("the base gives message %d for %d, %v", r.Sequence(), sequence+1, err)
			}
		}
	})
}
