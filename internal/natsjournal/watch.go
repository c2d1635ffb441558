package natsjournal

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/problem"
)

// sighting is what the stream's leader last said. One that is cut off goes on answering for some
// seconds, so this may start a claim or a doubt, but never proves anything.
type sighting struct {
	asked time.Time
	// grew is when the stream was last found to have grown under one leader, which takes a quorum.
	grew time.Time
	// since is when the answers began again, or zero while there are none; err then says why.
	since  time.Time
	err    *problem.Problem
	last   uint64
	status Status
}

// Status describes the stream, as of its leader's last answer.
type Status struct {
	// Server is the one that this node is connected to, if any.
	Server string `json:"server"`
	// Leader is empty while it does not answer.
	Leader   string `json:"leader"`
	Replicas int    `json:"replicas"`
	// Current counts the replicas that are up to date, the leader included.
	Current int    `json:"current"`
	Bytes   uint64 `json:"bytes"`
}

// Status returns how the stream is.
func (j *Journal) Status() Status { return j.sighting.Load().status }

// Stats counts what this process has written to the stream.
type Stats struct {
	Batches uint64
	// Time is how long those took to be confirmed.
	Time time.Duration
	// Resends counts the times that unconfirmed slots were sent again.
	Resends uint64
}

type counters struct{ batches, nanos, resends atomic.Uint64 }

// Stats allocates nothing.
func (j *Journal) Stats() Stats {
	c := &j.counters
	return Stats{c.batches.Load(), time.Duration(c.nanos.Load()), c.resends.Load()}
}

func (j *Journal) watch(ctx context.Context) {
	for complaint := ""; ; {
		config := j.look(ctx)
		if config != nil {
			if unsafe := j.checkSafe(config); unsafe == nil {
				complaint = ""
			} else if unsafe.Error() != complaint {
				complaint = unsafe.Error()
				j.options.Logger.Error("the stream was changed, and no node will start on it", "cause", unsafe)
			}
		}
		if j.moveOn(); !pause(ctx, j.options.beat()) {
			return
		}
	}
}

func (j *Journal) progressed() {
	j.patience.set(time.Now().Add(j.options.answerTime()))
	j.failing.Store(false)
	j.refusal.Store(nil)
}

// failed notes a write that was not stored. A server that is out of room says so once, and then only lacks a leader.
func (j *Journal) failed(err error) {
	if refusal, _ := errors.AsType[*jetstream.APIError](err); refusal != nil && refusal.ErrorCode != unavailable && !wrongLast(err) {
		j.refusal.Store(refusal)
	}
	j.failing.Store(true)
}

// moveOn leaves a server that answers pings but gets nothing done, as one does on the wrong side of a partition.
func (j *Journal) moveOn() {
	if j.failing.Load() && j.patience.passed() && len(j.conn.Servers()) > 1 && j.conn.IsConnected() {
		j.patience.set(time.Now().Add(j.options.answerTime()))
		j.failing.Store(false)
		j.roam()
	}
}

// roam goes to the next address.
func (j *Journal) roam() {
	j.roaming.Store(true)
	_ = j.conn.ForceReconnect() // it fails only once the connection is closed
}

// approachLeader goes round the addresses for the stream's leader, which saves each slot a hop.
// It is for the start alone: later the move would cost more than it saves.
func (j *Journal) approachLeader(ctx context.Context) {
	group := j.stream.CachedInfo().Cluster
	if group == nil || group.Leader == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, j.options.answerTime())
	defer cancel()
	for left := len(j.conn.Servers()) - 1; left > 0 && ctx.Err() == nil && j.conn.ConnectedServerName() != group.Leader; left-- {
		for j.roam(); j.roaming.Load() && pause(ctx, time.Millisecond); {
		}
	}
}

func (j *Journal) look(ctx context.Context) *jetstream.StreamConfig {
	ctx, cancel := context.WithTimeout(ctx, j.options.answerTime())
	defer cancel()
	now := *j.sighting.Load()
	defer j.sighting.Store(&now)
	asked := time.Now()
	info, err := j.info(ctx)
	if now.status.Server = j.conn.ConnectedServerName(); err != nil {
		j.failing.Store(true)
		now.since, now.err, now.status.Leader, now.status.Current = time.Time{}, j.explain(err), "", 0
		return nil
	}
	if now.since.IsZero() {
		now.since = time.Now()
	}
	before := now
	now.asked, now.err, now.last = asked, nil, info.State.LastSeq
	now.status = Status{Server: now.status.Server, Leader: now.status.Server, Replicas: info.Config.Replicas, Current: 1, Bytes: info.State.Bytes}
	if c := info.Cluster; c != nil && c.Leader != "" {
		now.status.Leader = c.Leader
		for _, replica := range c.Replicas {
			// By NATS's own measure, one that is a beat behind is not current.
			if !replica.Offline && replica.Active < 2*time.Second && (replica.Current || replica.Lag <= 4*window) {
				now.status.Current++
			}
		}
	}
	if now.last > before.last && now.status.Leader == before.status.Leader {
		now.grew = asked
		j.progressed()
	}
	return &info.Config
}

var errNoLeader = errors.New("the stream has no leader")

// info asks the leader. It leaves j.stream alone, which would switch to direct gets if someone allowed them.
func (j *Journal) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := j.js.Stream(ctx, j.options.Name)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		return nil, errNoLeader
	}
	return info, nil
}
