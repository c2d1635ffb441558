package natsjournal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/problem"
)

// stallTime is how long a base may be on its way with no progress.
const stallTime = 15 * time.Second

// Base is a snapshot in the object store, which stands in for the slots up to its batch.
type Base struct {
	Batch uint64
	name  string
	nuid  string
}

// Bases is the object store, over a connection of its own so that no slot waits behind a snapshot.
type Bases struct {
	journal *Journal
	js      jetstream.JetStream
	bucket  string
	objects jetstream.ObjectStore // nil if there is no bucket
	stream  jetstream.Stream
}

// Bases opens the object store, which it makes if it may. The caller must close it.
func (j *Journal) Bases(ctx context.Context, create bool) (*Bases, error) {
	options := j.options
	options.Lease = max(options.Lease, requestTime)
	conn, err := options.connect(ctx, nats.ErrorHandler(j.noteDenial))
	if err != nil {
		return nil, err
	}
	b := &Bases{journal: j, bucket: options.Name + "-bases"}
	if b.js, err = jetstream.New(conn); err == nil {
		err = b.open(ctx, create)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bases) open(ctx context.Context, create bool) (err error) {
	replicas := b.journal.options.Replicas
	b.objects, err = b.js.ObjectStore(ctx, b.bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		if !create {
			b.objects = nil
			return nil
		}
		b.objects, err = b.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket: b.bucket, Description: "The snapshots that an Ordo bus's journal goes on from.", Replicas: replicas,
		})
	}
	if err == nil {
		b.stream, err = b.js.Stream(ctx, "OBJ_"+b.bucket)
	}
	if err != nil {
		return b.journal.explain(err)
	}
	if c := b.stream.CachedInfo().Config; c.Storage != jetstream.FileStorage || c.Replicas < replicas || c.MaxAge != 0 || c.Discard != jetstream.DiscardNew {
		return problem.New(problem.Usage, "it is unsafe for a journal: it must be in files, with %d replicas and no TTL", replicas).
			In("the NATS object store %s", b.bucket).Fix("edit it, or choose another cluster.name, and Ordo makes its own")
	}
	return nil
}

// Close ends the store's connection.
func (b *Bases) Close() { b.js.Conn().Close() }

// A second Put under one name would destroy the first, so each has its writer's term in it.
const baseName = "%d-%d-%d"

// List returns a bus's bases, the newest first. It may lack the very newest.
func (b *Bases) List(ctx context.Context, bus uint64) (found []Base, _ error) {
	if b.objects == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	objects, err := b.objects.List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, b.journal.explain(err)
	}
	for _, object := range objects {
		var of, batch, term uint64
		if _, err := fmt.Sscanf(object.Name, baseName, &of, &batch, &term); err == nil && of == bus {
			found = append(found, Base{batch, object.Name, object.NUID})
		}
	}
	slices.SortFunc(found, func(a, b Base) int { return cmp.Compare(b.Batch, a.Batch) })
	return found, nil
}

// Fetch writes a base, and checks its digest at the end.
func (b *Bases) Fetch(ctx context.Context, base Base, to io.Writer) error {
	ctx, progress, stop := untilStalled(ctx)
	defer stop()
	object, err := b.objects.Get(glancing{ctx}, base.name)
	if err != nil {
		return b.journal.explain(err)
	}
	defer object.Close()
	for buffer := make([]byte, mostPartBytes); ; {
		n, err := object.Read(buffer)
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, jetstream.ErrDigestMismatch) && ctx.Err() == nil: // the library says so too of a read that was called off
			return damaged("the base %s does not match its digest", base.name).In("the NATS object store %s", b.bucket)
		case err != nil && !errors.Is(err, os.ErrDeadlineExceeded): // which only ends a glance
			return b.journal.explain(err)
		case n > 0:
			progress()
		}
	}
}

// Clear removes every base, as those of a stream that is gone.
func (b *Bases) Clear(ctx context.Context) error {
	if b.stream == nil {
		return nil
	}
	if err := b.stream.Purge(ctx); err != nil {
		return b.journal.explain(err)
	}
	return nil
}

// StoreBase puts the state as of a tip in the object store, and reads it back. It then keeps
// that and the one before, and purges the stream below the older. A deposed writer may
// be at it too: all that it removes lies below two bases.
func (w *Writer) StoreBase(ctx context.Context, tip journal.Tip, contents io.Reader) error {
	b, err := w.journal.Bases(ctx, true)
	if err != nil {
		return err
	}
	defer b.Close()
	stored, err := b.List(ctx, w.bus)
	if err != nil || len(stored) > 0 && stored[0].Batch > tip.Batch {
		return err
	}
	if len(stored) == 0 || stored[0].Batch < tip.Batch {
		base, err := b.put(ctx, Base{Batch: tip.Batch, name: fmt.Sprintf(baseName, w.bus, tip.Batch, w.term)}, contents)
		if err != nil {
			return err
		}
		stored = slices.Insert(stored, 0, base)
	}
	if err := b.Fetch(ctx, stored[0], io.Discard); err != nil {
		if problem.Has(err, problem.Corrupt) {
			_ = b.objects.Delete(ctx, stored[0].name) // if it stays, a node falls back on the one before
		}
		return err
	}
	older := slices.IndexFunc(stored, func(base Base) bool { return base.Batch < tip.Batch })
	if older < 0 {
		return nil
	}
	if err := b.keep(ctx, stored[0], stored[older]); err != nil {
		return b.journal.explain(err)
	}
	return w.journal.purgeBefore(ctx, w.bus, stored[older].Batch)
}

func (b *Bases) put(ctx context.Context, base Base, contents io.Reader) (Base, error) {
	ctx, progress, stop := untilStalled(ctx)
	defer stop()
	info, err := b.stream.Info(ctx)
	if err != nil {
		return base, b.journal.explain(err)
	}
	const chunkBytes = 128 << 10
	chunk := min(chunkBytes, b.js.Conn().MaxPayload()-headroom)
	paced := &pacedReader{ctx: ctx, source: contents, stream: b.stream, stored: info.State.LastSeq, sent: info.State.LastSeq, progress: progress}
	object, err := b.objects.Put(ctx, jetstream.ObjectMeta{Name: base.name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(chunk)}}, paced)
	if err != nil {
		return base, b.journal.explain(err)
	}
	base.nuid = object.NUID
	return base, nil
}

// keep purges all that the store took before some bases, which includes what a writer left half done.
func (b *Bases) keep(ctx context.Context, bases ...Base) error {
	firsts := make([]uint64, len(bases))
	for i, base := range bases {
		chunk, err := b.stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject("$O."+b.bucket+".C."+base.nuid))
		if err != nil {
			return err
		}
		firsts[i] = chunk.Sequence
	}
	return purge(ctx, b.stream, slices.Min(firsts))
}

// purgeBefore removes the slots before a batch's last, which stays for readers to find their place by.
func (j *Journal) purgeBefore(ctx context.Context, bus, batch uint64) error {
	number, s, err := j.lastPartOf(ctx, batch)
	if err != nil || s.bus != bus {
		return err
	}
	if err := purge(ctx, j.stream, number); err != nil {
		return j.explain(err)
	}
	return nil
}

// SweepBeats removes old beats, which would fill the stream of a quiet bus.
func (w *Writer) SweepBeats(ctx context.Context) error {
	return purge(ctx, w.journal.stream, w.stale.Swap(0), jetstream.WithPurgeSubject(w.journal.subject(beat)))
}

// purge removes what lies before a number. To NATS, 0 would mean everything.
func purge(ctx context.Context, stream jetstream.Stream, before uint64, options ...jetstream.StreamPurgeOpt) error {
	if before <= 1 {
		return nil
	}
	return stream.Purge(ctx, append(options, jetstream.WithPurgeSequence(before))...)
}
