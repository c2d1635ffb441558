// Package edits carries requests to change a value to whoever published it.
//
// A request is a cached ordo.edit message. It is settled by replacing it, on
// condition that it is still open; an acceptance does so in one atomic batch
// with the new value, on condition of the version that the asker saw. So of two
// edits against one version one wins, and one that has timed out stays so.
package edits

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/sequencer"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// The limits of an edit.
const (
	DefaultTimeout = 5 * time.Second
	MaxTimeout     = 10 * time.Minute
	MaxPatchBytes  = 64 << 10
	MaxValueBytes  = 1 << 20
	// MaxOpen is how many requests may wait for an answer, and MaxKept how many may be remembered.
	MaxOpen, MaxKept = 1024, 65536
	// keepSettled is how long an outcome is kept for an asker that repeats its request.
	keepSettled = 10 * time.Minute
)

const storedFormat = 1

// stored is the payload of ordo.edit.
type stored struct {
	Format int `json:"format"`
	wire.EditRequest
	Requester string    `json:"requester"`
	Owner     string    `json:"owner"`
	ByServer  bool      `json:"byServer,omitempty"`
	Deadline  time.Time `json:"deadline"`
	// Once it is settled, either this is set or the new value is the message before.
	Refusal  *problem.Problem `json:"refusal,omitempty"`
	Accepted bool             `json:"accepted,omitempty"`
}

type edit struct {
	stored
	sequence uint64 // of its latest ordo.edit message
	taker    *taker // the last instance that it was offered to
	timer    *time.Timer
	settled  chan struct{}
}

func (e *edit) open() bool { return !e.Accepted && e.Refusal == nil }

func (e *edit) outcome() (wire.Edited, error) {
	if e.Refusal != nil {
		return wire.Edited{}, e.Refusal
	}
	return wire.Edited{SequenceNumber: e.sequence - 1}, nil
}

func (e *edit) draft(state any) *wire.Draft {
	d := wire.SystemDraft(wire.TypeEdit, e.Owner, e.ID, state).If(e.sequence)
	d.Header.CauseSequenceNumber = cmp.Or(e.sequence, e.Version)
	if state != nil {
		d.Rest = e.Rest()
	}
	return d
}

// Desk holds one bus's edits. It is safe for any number of goroutines.
type Desk struct {
	bus *bus.Bus

	mu      sync.Mutex // held across commits: edits come at the pace of people
	edits   map[string]*edit
	waiting []*edit       // the open ones, oldest first
	arrived chan struct{} // closed when there may be one to take
	closed  bool
}

// Start takes up the edits that are in the journal.
func Start(b *bus.Bus) (*Desk, error) {
	d := &Desk{bus: b, edits: map[string]*edit{}, arrived: make(chan struct{})}
	d.mu.Lock()
	defer d.mu.Unlock()
	for r := range b.State(wire.TypeEdit) {
		s, err := wire.ReadFormat[stored](r, storedFormat)
		if err != nil {
			d.closed = true
			return nil, err
		}
		d.track(&edit{stored: s, sequence: r.Sequence()})
	}
	for _, e := range slices.Clone(d.waiting) {
		if e.ByServer {
			d.applyHere(e)
		}
	}
	return d, nil
}

func (d *Desk) track(e *edit) {
	d.edits[e.ID], e.settled = e, make(chan struct{})
	due := e.Deadline
	if e.open() {
		d.waiting = append(d.waiting, e)
	} else {
		close(e.settled)
		due = due.Add(keepSettled)
	}
	e.timer = time.AfterFunc(time.Until(due), func() { d.due(e) })
}

// due times out an open edit, or forgets a settled one.
func (d *Desk) due(e *edit) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var err error
	switch {
	case d.closed:
	case e.open():
		err = d.refuse(e, e.timedOut())
	case time.Since(e.Deadline) >= keepSettled:
		if _, err = d.bus.Sequencer.Commit(wire.AppendRecord(nil, e.draft(nil))); err == nil {
			delete(d.edits, e.ID)
		}
	}
	if err != nil {
		e.timer.Reset(time.Second)
	}
}

func (e *edit) timedOut() *problem.Problem {
	wait := time.Duration(e.TimeoutMs) * time.Millisecond
	if e.taker != nil {
		return problem.New(problem.TimedOut, "the application %q did not answer the edit within %s", e.Owner, wait).Fix("try again, with a longer wait")
	}
	return problem.New(problem.TimedOut, "no instance of the application %q took the edit within %s", e.Owner, wait).
		Fix("start that application, and have it handle edits")
}

// Request stores a request on behalf of an application, and waits for its outcome.
func (d *Desk) Request(ctx context.Context, requester string, request wire.EditRequest) (wire.Edited, error) {
	e, err := d.admit(requester, request)
	if err != nil {
		return wire.Edited{}, problem.From(err, problem.Internal).In("%.300s", request.Topic)
	}
	select {
	case <-e.settled:
		return e.outcome()
	case <-ctx.Done():
		return wire.Edited{}, context.Cause(ctx)
	}
}

func (d *Desk) admit(requester string, request wire.EditRequest) (*edit, error) {
	if err := check(&request); err != nil {
		return nil, err
	}
	author, err := d.bus.Names.Application(requester, d.bus.Sequencer)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch e := d.edits[request.ID]; {
	case e != nil && (e.Requester != requester || e.Topic != request.Topic):
		return nil, problem.New(problem.Conflict, "another edit has the id %q", request.ID).Fix("choose ids at random")
	case e != nil:
		return e, nil
	case len(d.waiting) >= MaxOpen || len(d.edits) >= MaxKept:
		return nil, problem.New(problem.LimitReached, "%d edits are waiting, and %d were made lately", len(d.waiting), len(d.edits)).Fix("try again later")
	}
	value, _, err := d.propose(&request)
	if err != nil {
		return nil, err
	}
	request.Version = value.Sequence()
	e := &edit{stored: stored{
		Format: storedFormat, EditRequest: request, Requester: requester, Owner: d.bus.Names.ApplicationName(value.Application()),
		ByServer: value.ServerEdits() || value.Application() == wire.SystemApplication,
		Deadline: time.Now().Add(time.Duration(request.TimeoutMs) * time.Millisecond),
	}}
	if e.sequence, err = d.bus.Sequencer.CommitAs(sequencer.Author{Application: author}, wire.AppendRecord(nil, e.draft(e.stored))); err != nil {
		return nil, err
	}
	if d.track(e); e.ByServer {
		d.applyHere(e)
	}
	d.announce()
	return e, nil
}

func (d *Desk) announce() {
	close(d.arrived)
	d.arrived = make(chan struct{})
}

func check(request *wire.EditRequest) error {
	request.ID = cmp.Or(request.ID, rand.Text())
	request.TimeoutMs = cmp.Or(request.TimeoutMs, DefaultTimeout.Milliseconds())
	trace := traceid.Parse(request.TraceParent, request.TraceState)
	request.TraceParent, request.TraceState = trace.Parent, trace.State
	if err := wire.SystemTopic(wire.TypeEdit, "-", request.ID).Validate(); err != nil {
		return problem.New(problem.Usage, "%.40q cannot be an edit's id", request.ID).Fix("use up to %d bytes of plain text", message.MaxTopicPart)
	}
	if request.TimeoutMs < 0 || request.TimeoutMs > MaxTimeout.Milliseconds() {
		return problem.New(problem.Usage, "a wait of %d ms is out of range", request.TimeoutMs).Fix("use at most %s", MaxTimeout)
	}
	if len(request.Patch) > MaxPatchBytes {
		return problem.New(problem.TooLarge, "the patch is %d bytes long", len(request.Patch)).Fix("keep it to %d", MaxPatchBytes)
	}
	// It is checked as it will be stored, one level down.
	patch, err := message.ParseJSON(request.Patch)
	if err == nil {
		_, err = message.ParseJSON([]byte("[" + patch.String() + "]"))
	}
	if err != nil {
		return problem.New(problem.InvalidMessage, "the patch has %w", err).Fix(`write a JSON merge patch, such as {"limit":10}`)
	}
	request.Patch = patch.Bytes()
	return nil
}

// propose returns the value that a request is about, and the request as its owner would see it.
func (d *Desk) propose(request *wire.EditRequest) (value wire.Record, offer wire.OfferedEdit, _ error) {
	topic, err := message.ParseTopic(request.Topic)
	if err != nil {
		return nil, offer, problem.From(err, problem.InvalidTopic)
	}
	size := 0
	if id, found := d.bus.Names.TypeID(topic.Type); found {
		d.bus.Relay.View(func(c *cache.Cache, _ uint64) {
			if r := c.Get(wire.AppendKey(nil, id, &topic)); len(r) <= MaxValueBytes {
				value = slices.Clone(r)
			} else {
				size = len(r)
			}
		})
	}
	switch {
	case size > 0:
		return nil, offer, problem.New(problem.TooLarge, "the value is %d bytes long, and only those up to %d can be edited", size, MaxValueBytes).Fix("publish it anew")
	case value == nil:
		return nil, offer, problem.New(problem.NotFound, "the topic has no cached value").Fix("check the topic, or publish one")
	case !value.Editable():
		return nil, offer, problem.New(problem.Forbidden, "the value is not editable").Fix("have its publisher mark it editable")
	case request.Version != 0 && request.Version != value.Sequence():
		return nil, offer, problem.New(problem.Conflict, "the edit is of version %d, and the value is now version %d", request.Version, value.Sequence()).
			Fix("read the topic again, then retry")
	}
	payload := message.Bytes(value.Payload())
	if value.Type().JSON() {
		payload = message.JSON(value.Payload())
	}
	if payload, err = d.bus.Names.ToJSON(value.Type(), payload); err == nil {
		offer.Current, err = payload.JSON()
	}
	if err != nil {
		return nil, offer, problem.New(problem.InvalidMessage, "the value cannot be patched: %w", err).Fix("publish it anew")
	}
	offer.EditRequest, offer.Proposed = *request, merge(expr.FromJSON(offer.Current), expr.FromJSON(request.Patch)).AppendJSON(nil)
	return value, offer, nil
}

// applyHere accepts an edit for a publisher that left that to the server. If it cannot be settled, it times out.
func (d *Desk) applyHere(e *edit) {
	_, offer, err := d.propose(&e.EditRequest)
	if err == nil {
		err = d.accept(e, message.JSON(offer.Proposed), sequencer.Fence{})
	}
	if err != nil && e.open() {
		_ = d.refuse(e, problem.From(err, problem.Internal))
	}
}

// accept publishes the new value. It settles the edit as refused if it is late or stale, and leaves it open on any other error.
func (d *Desk) accept(e *edit, payload message.Payload, fence sequencer.Fence) error {
	if time.Now().After(e.Deadline) {
		late := e.timedOut()
		return cmp.Or(d.refuse(e, late), error(late))
	}
	value, _, err := d.propose(&e.EditRequest)
	if err == nil {
		var data []byte
		if data, err = d.bus.Names.FromJSON(value.Type(), payload); err != nil {
			return err
		} else if len(data) > MaxValueBytes {
			return problem.New(problem.TooLarge, "the new value is %d bytes long", len(data)).Fix("keep it to %d", MaxValueBytes)
		}
		labels := message.Message{}.WithMetadata((&wire.Decoder{Names: wire.NewNames()}).Decode(value, message.Live, 0).Metadata()).
			WithTraceParent(e.TraceParent, e.TraceState)
		next := wire.Draft{Type: value.Type(), Payload: data, Rest: &labels, ServerEdits: value.ServerEdits(), Header: message.Header{
			Topic: value.Topic(""), CacheMode: value.CacheMode(), Editable: true,
			CauseSequenceNumber: e.sequence, PublicationNanoTime: time.Now().UnixNano(),
		}}
		accepted := e.stored
		accepted.Accepted = true
		err = d.settle(e, accepted, sequencer.Author{Application: value.Application(), Fence: fence}, wire.AppendRecord(nil, next.If(e.Version)))
		if !problem.Has(err, problem.Conflict) {
			return err
		}
	}
	return cmp.Or(d.refuse(e, problem.From(err, problem.Internal)), err)
}

func (d *Desk) refuse(e *edit, why *problem.Problem) error {
	refused := e.stored
	refused.Refusal = why.In("%s", e.Topic)
	return d.settle(e, refused, sequencer.Author{Application: wire.SystemApplication}, nil)
}

// settle stores an edit's outcome, after the new value if there is one.
func (d *Desk) settle(e *edit, outcome stored, author sequencer.Author, value []byte) error {
	outcome.Patch = []byte("null") // the request has it, and this is kept for longer
	last, err := d.bus.Sequencer.CommitAs(author, wire.Atomic(wire.AppendRecord(value, e.draft(outcome))))
	if err != nil {
		return err
	}
	if value != nil {
		last++
	}
	e.stored, e.sequence = outcome, last
	d.waiting = slices.DeleteFunc(d.waiting, func(other *edit) bool { return other == e })
	e.taker.forget()
	close(e.settled)
	e.timer.Reset(time.Until(e.Deadline.Add(keepSettled)))
	return nil
}

// Close stops the clocks. Open edits outlast it, in the journal.
func (d *Desk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for _, e := range d.edits {
		e.timer.Stop()
	}
}
