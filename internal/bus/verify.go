package bus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

const mostProblems = 100

// Report describes a journal that was found sound.
type Report struct {
	Bus uint64 `json:"bus,string"`
	// Base is the sequence number that the base is as of; the messages after it, to Last, are retained.
	Base        uint64 `json:"base"`
	Last        uint64 `json:"last"`
	Topics      int    `json:"topics"`
	Segments    int    `json:"segments"`
	Checkpoints int    `json:"checkpoints"`
	Bytes       int64  `json:"bytes"`
	// TornBytes is an unfinished write at the end, which is not damage.
	TornBytes int `json:"tornBytes,omitempty"`
}

// Progress is told how many bytes of a task are done. It may be nil.
type Progress func(done, total int64)

// Tell calls p, unless it is nil.
func (p Progress) Tell(done, total int64) {
	if p != nil {
		p(done, total)
	}
}

// Verify checks every checksum in a data folder, and replays the journal from
// its base to compare each checkpoint. It changes nothing, and the folder may
// be in use. Damage is a problem.List.
func Verify(ctx context.Context, folder disk.Folder, progress Progress) (Report, error) {
	view, err := capture(folder)
	if err != nil {
		return Report{}, err
	}
	defer view.Close()
	if err := checkNotRestoring(folder); err != nil {
		return Report{}, err
	}
	report, _, err := verify(ctx, view, progress)
	return report, err
}

// capture opens a folder's files at a moment when retention is not moving its base.
func capture(folder disk.Folder) (*disk.View, error) {
	for range 100 {
		view := disk.NewView(folder.Path(""))
		// Snapshots come first, so that the segments reach them all.
		err := view.Capture(folder, func(name string) bool {
			return journal.Numbered(name, baseSuffix) || journal.Numbered(name, checkpointSuffix)
		})
		// A listing can miss a file that is made during it, so the second fills any hole.
		var newest string
		err = cmp.Or(err, view.Capture(folder, func(name string) bool {
			if journal.IsSegment(name) {
				newest = name
			}
			return journal.IsSegment(name)
		}), view.Capture(folder, func(name string) bool { return journal.IsSegment(name) && name < newest }))
		before, _ := filesEnding(view, baseSuffix) // a view's listing cannot fail
		after, listErr := filesEnding(folder, baseSuffix)
		if err = cmp.Or(err, listErr); err == nil && slices.Equal(before, after) {
			return view, nil
		}
		if view.Close(); err != nil {
			return nil, problem.New(problem.Storage, "cannot read the data folder: %w", err).Fix("check its name, and that you may read it")
		}
	}
	return nil, problem.New(problem.Unavailable, "retention moves the base faster than the files can be opened").
		In("%s", folder.Path("")).Fix("verify a backup, or try again when less is being published")
}

// verifier replays a journal beside its snapshots.
type verifier struct {
	folder      disk.Folder
	bus         uint64
	base        snapshot
	checkpoints []snapshot // not yet reached, oldest first
	image       *image     // nil once damage has broken the replay
	problems    problem.List
}

func verify(ctx context.Context, folder disk.Folder, progress Progress) (Report, *image, error) {
	v := &verifier{folder: folder}
	var err error
	if v.base, err = findBase(folder); err != nil {
		return Report{}, nil, err
	}
	inspection, err := journal.Inspect(folder, v.base.tip)
	if err != nil {
		return Report{}, nil, err
	}
	v.bus = inspection.Bus
	if v.checkpoints, err = listCheckpoints(folder, func(c snapshot, why error) { v.found(c.damaged(folder, why)) }); err != nil {
		return Report{}, nil, err
	}
	v.checkpoints = slices.DeleteFunc(v.checkpoints, func(c snapshot) bool { return c.tip.Batch < v.base.tip.Batch })
	report := Report{Bus: v.bus, Base: v.base.tip.Sequence, Segments: inspection.Segments, Checkpoints: len(v.checkpoints)}
	vouched := v.base.tip.Batch
	for _, c := range v.checkpoints {
		if c.bus == v.bus {
			vouched = c.tip.Batch
		}
	}
	v.image, err = loadImage(ctx, folder, v.bus, v.base, nil)
	v.found(err)
	v.reach(v.base.tip.Batch)
	report.Bytes = v.base.size
	inspection.Scan(vouched, func(batch journal.Batch, err error) bool {
		if v.found(cmp.Or(err, v.take(batch))) {
			v.image = nil
		} else {
			v.reach(batch.Batch)
		}
		report.Bytes += batch.Size()
		progress.Tell(report.Bytes, v.base.size+inspection.Bytes)
		return ctx.Err() == nil && len(v.problems) < mostProblems
	})
	if ctx.Err() != nil {
		return Report{}, nil, ctx.Err()
	}
	for _, c := range v.checkpoints {
		v.checkAlone(c)
	}
	if len(v.problems) > 0 {
		return Report{}, nil, v.problems
	}
	report.Last, report.Topics, report.TornBytes = v.image.tip.Sequence, v.image.cache.Topics(), inspection.TornBytes
	return report, v.image, nil
}

func (v *verifier) found(err error) bool {
	if err != nil {
		v.problems = append(v.problems, problem.From(err, problem.Storage))
	}
	return err != nil
}

// take checks that a batch holds the messages that its header says, and folds it.
func (v *verifier) take(batch journal.Batch) error {
	next, rest := batch.Before.Sequence+1, batch.Records
	for ; len(rest) > 0; next++ {
		r, after, err := wire.Cut(rest)
		if err != nil || r.Sequence() != next {
			break
		}
		rest = after
	}
	if len(rest) > 0 || next != batch.Sequence+1 {
		return problem.New(problem.Corrupt, "message %d is malformed, although its checksum matches", next).
			In("%s", v.folder.Path("")).Fix("restore the data folder from a backup")
	}
	if v.image == nil || batch.Batch <= v.base.tip.Batch {
		return nil
	}
	if batch.Before != v.image.tip {
		return v.base.damaged(v.folder, errors.New("the journal does not go on from it"))
	}
	return v.image.apply(batch)
}

// reach checks the checkpoints up to a batch.
func (v *verifier) reach(batch uint64) {
	for ; len(v.checkpoints) > 0 && v.checkpoints[0].tip.Batch <= batch; v.checkpoints = v.checkpoints[1:] {
		if c := v.checkpoints[0]; v.image == nil {
			v.checkAlone(c)
		} else if err := v.compare(c); err != nil {
			v.found(c.damaged(v.folder, err))
		}
	}
}

func (v *verifier) checkAlone(c snapshot) {
	if err := c.read(v.folder, v.bus, func([]byte) error { return nil }, c.wellFormed()); err != nil {
		v.found(c.damaged(v.folder, err))
	}
}

func (v *verifier) compare(c snapshot) error {
	m := v.image
	if c.bus == m.bus && (c.tip != m.tip || c.lastTime != m.lastTime) {
		return fmt.Errorf("it does not fit the journal at message %d", m.tip.Sequence)
	}
	values := m.cache.Snapshot(m.tip.Sequence)
	defer values.Close()
	want, _ := values.Next()
	differs := func() error {
		if want == nil {
			return errors.New("it has values that a replay does not")
		}
		return fmt.Errorf("its values differ from a replay's at message %d", want.Sequence())
	}
	err := c.read(v.folder, v.bus, func(notes []byte) error {
		if !bytes.Equal(notes, m.ledger.Notes()) {
			return errors.New("its ledger of publishers differs from a replay's")
		}
		return nil
	}, func(records []byte) error {
		for ; len(records) > 0; want, _ = values.Next() {
			if want == nil || !bytes.HasPrefix(records, want) {
				return differs()
			}
			records = records[len(want):]
		}
		return nil
	})
	if err == nil && want != nil {
		return differs()
	}
	return err
}
