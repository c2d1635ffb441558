package journal

import (
	"time"

	"github.com/ordo-bus/ordo/internal/disk"
)

// Syncing a small batch takes less than half as long over blocks that
// already exist, so zeros are written ahead while batches are small.
const smallBatchBytes = 16 << 10

// The device takes these as they lie. Others would be staged in a huge page, which an idle server would then keep.
var zeros = disk.Memory(256 << 10)

func wholeBlocks[N int | int64](size N) N { return size + -size&(disk.BlockBytes-1) }

// edge is the block in which a segment ends, with room for a small batch after it.
type edge struct {
	segment *segment
	end     int64
	memory  []byte
}

// write adds a batch, and syncs it too if that is asked for and can be done in the same step.
func (j *Journal) write(d *Draft, sync bool) (Batch, error) {
	if err := j.Err(); err != nil {
		return Batch{}, err
	}
	if j.active.end.Load() >= j.options.SegmentBytes {
		if err := j.roll(); err != nil {
			return Batch{}, j.undo(err)
		}
	}
	batch := d.encode(j.tip).batch()
	raw, in := d.stored()
	offset := j.active.end.Load()
	end := offset + int64(len(raw))
	raw.seal(j.active.salt, offset, j.synced.Load())
	var blocks []byte
	if sync && j.synced.Load() == offset && !j.reserve.spent.Load() {
		blocks = j.widen(raw, in, offset)
	}
	var err error
	if blocks != nil {
		err = j.writeThrough(blocks, offset, end)
	} else {
		_, err = j.file.WriteAt(raw, offset)
	}
	if err != nil {
		return Batch{}, j.undo(err)
	}
	j.counters.written.Add(uint64(len(raw)))
	if len(d.raw) >= disk.BulkBytes { // a smaller one is cheap to read back
		d.written = written{j.tail, j.active, offset, d.raw}
	}
	j.active.note(landmark{offset, j.tip})
	j.active.end.Store(end)
	j.end.Store(end)
	j.tip, j.unvouched, j.allocated = batch.Tip, d.Size() > 0, max(j.allocated, end)
	return batch, nil
}

// widen returns a batch as whole blocks, with what is stored before it and zeros after it. It returns nil if that would not pay.
func (j *Journal) widen(raw []byte, in *buffer, offset int64) (blocks []byte) {
	e, before := &j.edge, int(offset%disk.BlockBytes)
	if e.memory == nil {
		e.memory = disk.Memory(disk.BulkBytes + disk.BlockBytes)
	}
	if e.segment != j.active || e.end != offset {
		if n, _ := j.file.ReadAt(e.memory[:before], offset-int64(before)); n < before {
			return nil
		}
	}
	e.segment = nil // until the write is done
	if len(raw) < disk.BulkBytes {
		blocks = e.memory[:wholeBlocks(before+copy(e.memory[before:], raw))]
	} else if blocks = in.blocksOf(raw, offset); blocks == nil {
		return nil
	} else {
		copy(blocks, e.memory[:before])
	}
	clear(blocks[before+len(raw):])
	return blocks
}

// writeThrough stores the blocks that hold a batch from offset to end, where all before is synced.
func (j *Journal) writeThrough(blocks []byte, offset, end int64) error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	began, start := time.Now(), offset-offset%disk.BlockBytes
	if err := disk.WriteThrough(j.file, blocks, start); err != nil {
		return err
	}
	j.didSync(end, time.Since(began))
	j.edge.segment, j.edge.end = j.active, end
	copy(j.edge.memory, blocks[end-end%disk.BlockBytes-start:end-start])
	if end = wholeBlocks(end); end > j.allocated {
		if j.allocated = end; len(blocks) <= smallBatchBytes {
			ahead := min(max(0, j.options.SegmentBytes-end), int64(len(zeros)))
			n, _ := j.file.WriteAt(zeros[:ahead], end) // they only speed things up
			j.allocated += int64(n)
		}
	}
	return nil
}
