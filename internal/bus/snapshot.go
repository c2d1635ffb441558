package bus

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/wire"
)

// A snapshot file is a list of blocks, framed as on the wire, each ending in a
// checksum that chains from the one before: a head, the ledger's notes, the
// cached records in order, and an end. A checkpoint and the base differ only in
// name, so a rename makes one the other.
const (
	checkpointSuffix = ".checkpoint"
	baseSuffix       = ".base"
	snapshotMagic    = "ORDOCKPT"
	snapshotVersion  = 1
	blockBytes       = 200 << 10

	blockHead    wire.Kind = 1
	blockNotes   wire.Kind = 2
	blockRecords wire.Kind = 3
	blockEnd     wire.Kind = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// snapshot is what a snapshot file's head says. The zero value is the empty
// state before a bus's first batch, which needs no file.
type snapshot struct {
	name     string
	size     int64
	bus      uint64
	tip      journal.Tip
	lastTime int64
}

func snapshotName(tip journal.Tip, suffix string) string {
	return fmt.Sprintf("%020d%s", tip.Batch, suffix)
}

type blockWriter struct {
	out      io.Writer
	block    []byte
	checksum uint32
	err      error
}

func (w *blockWriter) begin(kind wire.Kind) { w.block, _ = wire.BeginFrame(w.block[:0], kind) }

func (w *blockWriter) end() {
	w.checksum = crc32.Update(w.checksum, castagnoli, w.block[wire.FrameHeaderSize-1:])
	if w.err == nil {
		w.block = wire.EndFrame(binary.LittleEndian.AppendUint32(w.block, w.checksum), 0)
		_, w.err = w.out.Write(w.block)
	}
}

// write makes the file, durably, and closes values.
func (s snapshot) write(ctx context.Context, folder disk.Folder, notes []byte, values *cache.Snapshot) error {
	defer values.Close()
	return disk.WriteWhole(folder, s.name, func(out io.Writer) error {
		w := blockWriter{out: out}
		w.begin(blockHead)
		w.block = wire.AppendText(w.block, snapshotMagic)
		for _, n := range []uint64{snapshotVersion, s.bus, s.tip.Batch, s.tip.Sequence, uint64(s.tip.Checksum), uint64(s.lastTime)} {
			w.block = wire.AppendUint(w.block, n)
		}
		w.end()
		w.begin(blockNotes)
		w.block = append(w.block, notes...)
		w.end()
		for r, _ := values.Next(); r != nil && w.err == nil; w.end() {
			for w.begin(blockRecords); r != nil && len(w.block) < blockBytes; r, _ = values.Next() {
				w.block = append(w.block, r...)
			}
			w.err = ctx.Err()
		}
		w.begin(blockEnd)
		w.end()
		return w.err
	})
}

// readBlocks hands visit each checked block, until the end block or an error.
func readBlocks(source io.Reader, visit func(wire.Kind, []byte) error) error {
	blocks := wire.NewFrameReader(source, math.MaxInt32)
	for checksum, offset := uint32(0), 0; ; {
		kind, block, err := blocks.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || problem.Has(err, problem.TooLarge) {
			return fmt.Errorf("the block at byte %d is cut short", offset)
		} else if err != nil {
			return err
		}
		body := block[:max(0, len(block)-4)]
		checksum = crc32.Update(crc32.Update(checksum, castagnoli, []byte{byte(kind)}), castagnoli, body)
		if len(block) < 4 || checksum != binary.LittleEndian.Uint32(block[len(body):]) {
			return fmt.Errorf("the block at byte %d does not match its checksum", offset)
		}
		if kind == blockEnd {
			return nil
		}
		if err := visit(kind, body); err != nil {
			return err
		}
		offset += wire.FrameHeaderSize + len(block)
	}
}

func readHead(folder disk.Folder, name string) (s snapshot, err error) {
	s.name = name
	file, err := folder.Open(name)
	if err != nil {
		return s, err
	}
	defer file.Close()
	if s.size, err = file.Size(); err != nil {
		return s, err
	}
	err = readBlocks(io.NewSectionReader(file, 0, s.size), func(kind wire.Kind, body []byte) error {
		f := wire.ReadFields(body)
		if kind != blockHead || f.Text() != snapshotMagic {
			return errors.New("it is not Ordo's")
		}
		if version := f.Uint(); version != snapshotVersion {
			return problem.New(problem.Storage, "the file has format %d, and this Ordo reads format %d", version, snapshotVersion).
				Fix("run the newer Ordo that wrote it")
		}
		s.bus = f.Uint()
		s.tip = journal.Tip{Batch: f.Uint(), Sequence: f.Uint(), Checksum: uint32(f.Uint())}
		s.lastTime = int64(f.Uint())
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return s, nil
	}
	return s, cmp.Or(err, errors.New("it has no head"))
}

// read hands over the file's notes, then its records.
func (s snapshot) read(folder disk.Folder, bus uint64, notes, records func([]byte) error) error {
	if s.name == "" {
		return nil
	}
	if s.bus != bus {
		return errors.New("it belongs to another bus")
	}
	file, err := folder.Open(s.name)
	if err != nil {
		return err
	}
	defer file.Close()
	stream := disk.NewStream(file)
	defer stream.Close()
	return readBlocks(stream, func(kind wire.Kind, body []byte) error {
		switch kind {
		case blockNotes:
			return notes(body)
		case blockRecords:
			return records(body)
		}
		return nil
	})
}

// check reads a synced file whole, from the disk and not from the page cache.
func (s snapshot) check(ctx context.Context, folder disk.Folder, bus uint64) error {
	file, err := folder.Open(s.name)
	if err != nil {
		return err
	}
	file.Forget(0, 0)
	_ = file.Close() // it was not written
	check := s.wellFormed()
	return s.read(folder, bus, sequencer.NewLedger().Apply, func(records []byte) error {
		return errors.Join(check(records), ctx.Err())
	})
}

// wellFormed returns a check that runs of records are whole and in order.
func (s snapshot) wellFormed() func(records []byte) error {
	var last uint64
	return func(records []byte) error {
		for len(records) > 0 {
			r, rest, err := wire.Cut(records)
			if err != nil || r.Sequence() <= last || r.Sequence() > s.tip.Sequence {
				return fmt.Errorf("the value after message %d is malformed", last)
			}
			records, last = rest, r.Sequence()
		}
		return nil
	}
}

// tooNew tells a snapshot that a later Ordo wrote from a damaged one.
func tooNew(why error) bool { return problem.Has(why, problem.Storage) }

// damaged words what is wrong with the file.
func (s snapshot) damaged(folder disk.Folder, why error) *problem.Problem {
	if tooNew(why) {
		return problem.From(why, problem.Storage).In("%s", folder.Path(s.name))
	}
	if strings.HasSuffix(s.name, baseSuffix) {
		return problem.New(problem.Corrupt, "the base is damaged: %v", why).In("%s", folder.Path(s.name)).
			Fix("restore a backup, or stop the server and rename a %s file to %s, which gives up the messages before it", checkpointSuffix, baseSuffix)
	}
	return problem.New(problem.Corrupt, "the checkpoint is damaged: %v", why).In("%s", folder.Path(s.name)).
		Fix("delete it; the journal stands in for it")
}

// filesEnding lists only what Ordo named, since the folder may hold a user's own model.checkpoint.
func filesEnding(folder disk.Folder, suffix string) ([]string, error) {
	names, err := folder.List()
	return slices.DeleteFunc(names, func(name string) bool { return !journal.Numbered(name, suffix) }), err
}

// findBase returns the newest base. An older one is what a crash left behind.
func findBase(folder disk.Folder) (snapshot, error) {
	names, err := filesEnding(folder, baseSuffix)
	if err != nil || len(names) == 0 {
		return snapshot{}, err
	}
	base, err := readHead(folder, names[len(names)-1])
	if err != nil {
		return base, base.damaged(folder, err)
	}
	return base, nil
}

// listCheckpoints returns those with a sound head, oldest first. It tells unsound, if not nil, of the others.
func listCheckpoints(folder disk.Folder, unsound func(snapshot, error)) (found []snapshot, _ error) {
	names, err := filesEnding(folder, checkpointSuffix)
	for _, name := range names {
		if c, err := readHead(folder, name); err == nil {
			found = append(found, c)
		} else if unsound != nil {
			unsound(c, err)
		}
	}
	slices.SortFunc(found, func(a, b snapshot) int { return cmp.Compare(a.tip.Batch, b.tip.Batch) })
	return found, err
}
