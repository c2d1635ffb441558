package bus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/wire"
)

// A checkpoint is a list of blocks, framed as on the wire, each ending in a
// checksum that chains from the one before: a head, the ledger's notes, the
// cached records in order, and an end.
const (
	checkpointSuffix  = ".checkpoint"
	checkpointMagic   = "ORDOCKPT"
	checkpointVersion = 1
	checkpointsKept   = 2
	blockBytes        = 200 << 10

	blockHead    wire.Kind = 1
	blockNotes   wire.Kind = 2
	blockRecords wire.Kind = 3
	blockEnd     wire.Kind = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checkpoint is what a checkpoint's head says.
type checkpoint struct {
	name     string
	bus      uint64
	tip      journal.Tip
	lastTime int64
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
		_, w.err = w.out.Write(wire.EndFrame(binary.LittleEndian.AppendUint32(w.block, w.checksum), 0))
	}
}

func (c checkpoint) write(ctx context.Context, out io.Writer, notes []byte, values *cache.Snapshot) error {
	w := blockWriter{out: out}
	w.begin(blockHead)
	w.block = wire.AppendText(w.block, checkpointMagic)
	for _, n := range []uint64{checkpointVersion, c.bus, c.tip.Batch, c.tip.Sequence, uint64(c.tip.Checksum), uint64(c.lastTime)} {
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
}

// readBlocks hands visit each checked block, until the end block or an error.
func readBlocks(folder disk.Folder, name string, visit func(wire.Kind, []byte) error) error {
	file, err := folder.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	blocks := wire.NewFrameReader(io.NewSectionReader(file, 0, math.MaxInt64), math.MaxInt32)
	for checksum := uint32(0); ; {
		kind, block, err := blocks.Next()
		if err != nil {
			return fmt.Errorf("it is cut short: %w", err)
		}
		body := block[:max(0, len(block)-4)]
		checksum = crc32.Update(crc32.Update(checksum, castagnoli, []byte{byte(kind)}), castagnoli, body)
		if len(block) < 4 || checksum != binary.LittleEndian.Uint32(block[len(body):]) {
			return errors.New("a checksum does not match")
		}
		if kind == blockEnd {
			return nil
		}
		if err := visit(kind, body); err != nil {
			return err
		}
	}
}

func readHead(folder disk.Folder, name string) (c checkpoint, err error) {
	err = readBlocks(folder, name, func(kind wire.Kind, body []byte) error {
		f := wire.ReadFields(body)
		if kind != blockHead || f.Text() != checkpointMagic || f.Uint() != checkpointVersion {
			return errors.New("it is not in this Ordo's format")
		}
		c = checkpoint{name, f.Uint(), journal.Tip{Batch: f.Uint(), Sequence: f.Uint(), Checksum: uint32(f.Uint())}, int64(f.Uint())}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return c, nil
	}
	return c, errors.Join(err, errors.New("it has no sound head"))
}

func (c checkpoint) read(folder disk.Folder, bus uint64, notes, records func([]byte) error) error {
	if c.bus != bus {
		return errors.New("it belongs to another bus")
	}
	return readBlocks(folder, c.name, func(kind wire.Kind, body []byte) error {
		switch kind {
		case blockNotes:
			return notes(body)
		case blockRecords:
			return records(body)
		}
		return nil
	})
}

// listCheckpoints returns those with a sound head, newest first.
func (b *Bus) listCheckpoints() (found []checkpoint, _ error) {
	names, err := b.folder.List()
	for _, name := range slices.Backward(names) {
		if strings.HasSuffix(name, checkpointSuffix) {
			if c, err := readHead(b.folder, name); err == nil {
				found = append(found, c)
			}
		}
	}
	return found, err
}

// sweepCheckpoints removes the unfinished, the unreadable, and all but the newest few.
func (b *Bus) sweepCheckpoints() {
	names, _ := b.folder.List() // what is missed now is swept after the next checkpoint
	kept := 0
	for _, name := range slices.Backward(names) {
		if strings.HasSuffix(name, checkpointSuffix) && kept < checkpointsKept {
			if _, err := readHead(b.folder, name); err != nil {
				b.discardCheckpoint(name, err)
			} else {
				kept++
			}
		} else if strings.HasSuffix(strings.TrimSuffix(name, disk.TempSuffix), checkpointSuffix) {
			_ = b.folder.Remove(name)
		}
	}
}

func (b *Bus) discardCheckpoint(name string, why error) {
	b.options.Logger.Warn("discarding a checkpoint; the journal stands in for it", "file", b.folder.Path(name), "cause", why)
	_ = b.folder.Remove(name) // if it stays, it is passed over again
}

// Checkpoint saves the folded state, while publishing goes on. One goroutine at a time may call it.
func (b *Bus) Checkpoint(ctx context.Context) error {
	s := b.state
	var values *cache.Snapshot
	s.mu.Lock()
	c := checkpoint{fmt.Sprintf("%020d%s", s.tip.Sequence, checkpointSuffix), b.Journal.Bus(), s.tip, s.lastTime()}
	notes := s.ledger.Notes()
	s.relay.View(func(cache *cache.Cache, head uint64) { values = cache.Snapshot(head) })
	s.unsaved = 0 // on a failure too, so that a full disk is not tried again at once
	s.mu.Unlock()
	defer values.Close()
	// A checkpoint must never know more than the journal would after a power cut.
	if err := b.Journal.Sync(); err != nil {
		return err
	}
	if err := disk.WriteWhole(b.folder, c.name, func(w io.Writer) error { return c.write(ctx, w, notes, values) }); err != nil {
		return err
	}
	b.sweepCheckpoints()
	return nil
}

func (b *Bus) checkpointOrWarn(ctx context.Context) {
	if err := b.Checkpoint(ctx); err != nil && ctx.Err() == nil {
		b.options.Logger.Warn("cannot write a checkpoint; the next start will take longer", "cause", err)
	}
}

// keepCheckpoints spends at most a third of the disk's writes on checkpoints.
func (b *Bus) keepCheckpoints(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if b.state.unsavedBytes() >= max(b.options.CheckpointBytes, 2*b.Relay.Usage().Total()) {
				b.checkpointOrWarn(ctx)
			}
		}
	}
}
