package bus

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// A backup is a tar archive: the manifest, the base if there is one, then the segments.
const (
	manifestName  = "ordo-backup.json"
	backupVersion = 1
	copyBytes     = 1 << 20
)

// manifest says where the backup's journal ends, so that one cut short is noticed.
type manifest struct {
	Version  int    `json:"version"`
	Bus      uint64 `json:"bus,string"`
	Batch    uint64 `json:"batch"`
	Sequence uint64 `json:"sequence"`
	Checksum uint32 `json:"checksum"`
	Bytes    int64  `json:"bytes"` // of the other files
}

// Backup writes the bus as of one sequence number, while publishing and
// retention go on. Trimmed files stay on the disk until it has copied them, so
// only one runs at a time, and w should not stall for ever.
func (b *Store) Backup(ctx context.Context, w io.Writer) error {
	if !b.backupMu.TryLock() {
		return problem.New(problem.LimitReached, "another backup is under way").Fix("wait for it to end")
	}
	defer b.backupMu.Unlock()
	base, baseFile, extent, err := b.freeze()
	if err != nil {
		return err
	}
	defer extent.Close()
	var baseSize int64
	if baseFile != nil {
		defer baseFile.Close()
		if baseSize, err = baseFile.Size(); err != nil {
			return err
		}
	}
	tip := extent.Tip
	head, err := json.Marshal(manifest{backupVersion, b.Journal.Bus(), tip.Batch, tip.Sequence, tip.Checksum, baseSize + extent.Bytes})
	if err != nil {
		return err
	}
	archive, buffer, now := tar.NewWriter(w), make([]byte, copyBytes), b.options.Now().Truncate(time.Second)
	add := func(name string, contents *io.SectionReader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: contents.Size(), Mode: 0o600, ModTime: now}); err != nil {
			return err
		}
		_, err := io.CopyBuffer(archive, watched{ctx, contents, nil}, buffer)
		return err
	}
	err = add(manifestName, io.NewSectionReader(bytes.NewReader(head), 0, int64(len(head))))
	if err == nil && baseFile != nil {
		err = add(base.name, io.NewSectionReader(baseFile, 0, baseSize))
	}
	if err == nil {
		err = extent.Copy(add)
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

// freeze returns the base, its open file if it has one, and the journal that goes on from it.
func (b *Store) freeze() (base snapshot, file disk.File, extent *journal.Extent, err error) {
	b.filesMu.Lock()
	defer b.filesMu.Unlock()
	if extent, err = b.Journal.Freeze(); err != nil || b.base.name == "" {
		return b.base, nil, extent, err
	}
	if file, err = b.folder.Open(b.base.name); err != nil {
		extent.Close()
		return b.base, nil, nil, b.base.damaged(b.folder, err)
	}
	return b.base, file, extent, nil
}

// watched is a reader that stops with its context, and tells count, if not nil, of each read.
type watched struct {
	ctx    context.Context
	source io.Reader
	count  func(bytes int)
}

func (w watched) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.source.Read(p)
	if w.count != nil {
		w.count(n)
	}
	return n, err
}

// SaveBackup stores what Backup sends as a file in a folder. The file gets its
// name, in place of any other, only once it has been read back and verified.
// Progress goes through the bytes twice.
func SaveBackup(ctx context.Context, stream io.Reader, folder disk.Folder, name string, progress Progress) (Report, error) {
	place, unverified := folder.Path(name), fmt.Sprintf("%s.%08x", name, rand.Uint32())
	var copied int64
	err := disk.WriteWhole(folder, unverified, func(file io.Writer) error {
		out := bufio.NewWriterSize(file, copyBytes)
		tee := io.TeeReader(stream, out)
		r, err := openBackup(place, tee)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, watched{ctx, tee, func(bytes int) {
			copied += int64(bytes)
			progress.Tell(copied, 2*r.manifest.Bytes)
		}})
		return cmp.Or(err, out.Flush())
	})
	if err != nil {
		return Report{}, err
	}
	defer func() { _ = folder.Remove(unverified) }() // it has gone if all went well
	file, err := folder.Open(unverified)
	if err != nil {
		return Report{}, err
	}
	file.Forget(0, 0)
	report, err := VerifyBackup(ctx, place, file, func(done, _ int64) { progress.Tell(copied+done, 2*copied) })
	if err = cmp.Or(err, file.Close()); err != nil {
		return Report{}, err
	}
	if err := folder.Rename(unverified, name); err != nil {
		return Report{}, err
	}
	return report, folder.Sync()
}
