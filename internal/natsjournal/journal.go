// Package natsjournal keeps a journal's batches in a NATS JetStream stream, which replicates them.
//
// The stream is a list of slots. A writer's term begins with a claim: a window
// of fences, stored at once on condition of the stream's last slot. What always holds:
//   - A writer sends slot n on condition that the last is n-1, and only while n
//     is within a window of its last confirmed slot. So after a claim, all that an
//     earlier writer has sent or will send expects a slot that has passed.
//   - A slot is confirmed by its own acknowledgement or by reading it back, and its bytes never change.
//   - A batch counts once all its parts are confirmed. One that a claim cut short is dropped by every reader.
//   - Each slot names the batch before it, so a reader notices anything missing, and stops.
//   - Clocks decide when to claim and when to stop serving reads, never who may write.
package natsjournal

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	// OldestServer is the first release of nats-server with atomic batches.
	OldestServer = "2.12"

	// window is part of the format: every writer and every claim must use the same.
	window = 32

	mostPartBytes = 256 << 10
	// headroom is kept within max_payload for the slot's header and NATS's own.
	headroom = 512

	// requestTime bounds one request that nothing urgent waits for.
	requestTime = 5 * time.Second
)

// Options configure a Journal.
type Options struct {
	URL string
	// Name is the stream's, and begins its subjects.
	Name     string
	Replicas int
	// Lease is how long a silent writer is left alone.
	Lease       time.Duration
	Credentials Credentials
	Logger      *slog.Logger
}

// beat returns how often a writer speaks, and the stream's leader is asked how far it is.
func (o *Options) beat() time.Duration { return min(o.Lease/5, 200*time.Millisecond) }

// answerTime bounds a request that is better made again than waited for: a server that is electing a leader drops it.
func (o *Options) answerTime() time.Duration { return min(max(o.Lease, time.Second), requestTime) }

// Journal is one process's connection to a stream. It is safe for any number of goroutines.
type Journal struct {
	options Options
	writer  uint64
	conn    *nats.Conn
	js      jetstream.JetStream
	stream  jetstream.Stream

	sighting atomic.Pointer[sighting]
	denial   atomic.Pointer[denial]
	counters counters
	// The server is left once the stream has not been seen to grow by the first, unless nothing has failed since it did.
	patience deadline
	failing  atomic.Bool
	roaming  atomic.Bool                        // it has just been left, and the next is no news
	refusal  atomic.Pointer[jetstream.APIError] // of a write since then

	unbeating bool // for tests that count slots

	stop     context.CancelFunc
	watching sync.WaitGroup
}

// denial is a permission that NATS refused. The request itself only times out.
type denial struct {
	error
	at time.Time
}

func (d *denial) recent() bool { return time.Since(d.at) < 2*requestTime }

func (j *Journal) noteDenial(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrPermissionViolation) {
		j.denial.Store(&denial{err, time.Now()})
	}
}

// Denied returns the last permission that NATS refused, if any. A process that has yet to get going should give up.
func (j *Journal) Denied() error {
	if d := j.denial.Load(); d != nil {
		return j.explainDenial(problem.Forbidden, d)
	}
	return nil
}

func (j *Journal) explainDenial(code problem.Code, d *denial) *problem.Problem {
	return j.fault(problem.New(code, "NATS refuses: %w", d.error).Fix("give its user the permissions in docs/cluster.md"))
}

// Open connects, and makes the stream if it may. An error of the code Unavailable is worth another try.
func Open(ctx context.Context, options Options, create bool) (_ *Journal, err error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	j := &Journal{options: options, writer: rand.Uint64()}
	j.conn, err = options.connect(ctx, nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				j.roaming.Store(false)
				options.Logger.Warn("lost the connection to NATS", "cause", err)
			}
		}),
		nats.ReconnectHandler(func(c *nats.Conn) {
			if !j.roaming.Swap(false) {
				options.Logger.Info("connected to NATS again", "server", c.ConnectedServerName())
			}
		}),
		nats.ErrorHandler(j.noteDenial))
	if err != nil {
		return nil, err
	}
	if j.js, err = jetstream.New(j.conn); err == nil {
		ctx, cancel := context.WithTimeout(ctx, options.answerTime())
		defer cancel()
		err = j.findStream(ctx, create)
	}
	if err == nil && j.conn.MaxPayload() < 2*headroom {
		err = j.fault(problem.New(problem.Usage, "max_payload is %d bytes", j.conn.MaxPayload()).Fix("leave it at 1MB"))
	}
	if err != nil {
		j.conn.Close()
		return nil, cmp.Or(j.Denied(), err)
	}
	j.sighting.Store(&sighting{})
	j.progressed()
	j.approachLeader(ctx)
	var life context.Context
	life, j.stop = context.WithCancel(context.Background())
	j.watching.Go(func() { j.watch(life) })
	return j, nil
}

// Conn returns the connection, for what nodes tell each other beside the journal.
func (j *Journal) Conn() *nats.Conn { return j.conn }

// Close ends the connection. Readers and writers must have been closed.
func (j *Journal) Close() {
	j.stop()
	j.watching.Wait()
	j.conn.Close()
}

// pause reports whether ctx outlasts a wait.
func pause(ctx context.Context, wait time.Duration) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// deadline is a moment by the monotonic clock, which any goroutine may read.
type deadline struct{ sinceStart atomic.Int64 }

var start = time.Now()

func (d *deadline) set(t time.Time) { d.sinceStart.Store(int64(t.Sub(start))) }
func (d *deadline) passed() bool    { return int64(time.Since(start)) >= d.sinceStart.Load() }
