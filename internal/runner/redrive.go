package runner

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner/runstate"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Bounds of one page of letters, and of one call that takes letters out.
const (
	MaxLettersListed = 1000
	mostListedBytes  = 8 << 20
	mostRefusals     = 20
	longestRedrive   = 5 * time.Second
)

// Selection picks dead letters. A field that is not set picks all.
type Selection struct {
	SessionID  string `json:"sessionId,omitempty"`
	WorkflowID string `json:"workflowId,omitempty"`
	NodeID     string `json:"nodeId,omitempty"`
	// ExecutionID picks the letters of one run.
	ExecutionID string `json:"executionId,omitempty"`
	// IDs are those of letters, or of their messages.
	IDs []string `json:"ids,omitempty"`
	// After and Through bound the letters' sequence numbers. With Through a call is
	// safe to repeat, since a message that fails again gets a later number.
	After   uint64 `json:"after,omitempty"`
	Through uint64 `json:"through,omitempty"`
}

// letters yields the selected letters, oldest first, each with its record, which is valid until the next.
func (r *Runner) letters(picks *Selection, fault *error) iter.Seq2[wire.Record, *storedLetter] {
	ids := map[string]bool{}
	for _, id := range picks.IDs {
		ids[id] = true
	}
	fits := func(want, have string) bool { return want == "" || runstate.TopicPart(want) == have }
	return func(yield func(wire.Record, *storedLetter) bool) {
		for record := range r.bus.State(wire.TypeDeadLetter) {
			topic, sequence := record.Topic(""), record.Sequence()
			if sequence <= picks.After || sequence > cmp.Or(picks.Through, sequence) || !fits(picks.SessionID, topic.Source) || !fits(picks.WorkflowID, topic.Group) {
				continue
			}
			l, err := readLetter(record)
			if *fault = err; err != nil {
				return
			}
			named := len(ids) == 0 || ids[l.ID] || l.Message != nil && ids[l.Message.Envelope().ID]
			if named && cmp.Or(picks.NodeID, l.NodeID) == l.NodeID && cmp.Or(picks.ExecutionID, l.ExecutionID) == l.ExecutionID && !yield(record, &l) {
				return
			}
		}
	}
}

// Letters is one page of dead letters, oldest first.
type Letters struct {
	Letters []Letter `json:"letters"`
	// Next, unless 0, is the After for the next page.
	Next uint64 `json:"next,omitempty"`
	// Through is the bus's latest message when the page was made.
	Through uint64 `json:"through"`
}

// DeadLetters lists at most limit letters; 0 is MaxLettersListed.
func (r *Runner) DeadLetters(picks Selection, limit int) (page Letters, err error) {
	head, _ := r.bus.Relay.Head()
	page.Letters, page.Through = []Letter{}, head.Sequence
	picks.Through = min(cmp.Or(picks.Through, head.Sequence), head.Sequence)
	size := 0
	for record, l := range r.letters(&picks, &err) {
		if size += len(record); len(page.Letters) >= min(cmp.Or(limit, MaxLettersListed), MaxLettersListed) || size > mostListedBytes && len(page.Letters) > 0 {
			page.Next = page.Letters[len(page.Letters)-1].SequenceNumber
			break
		}
		page.Letters = append(page.Letters, l.Letter)
	}
	return page, err
}

// Decided says what became of the selected letters.
type Decided struct {
	// Count were redriven or dropped.
	Count int `json:"count"`
	// Left had no room in their nodes for now; call again.
	Left int `json:"left,omitempty"`
	// Refused are still dead letters, and Problems says why, for the first few.
	Refused  int          `json:"refused,omitempty"`
	Problems problem.List `json:"problems,omitempty"`
}

func (d *Decided) refuse(count int, err error) {
	d.Refused += count
	p := problem.From(err, problem.Internal)
	if len(d.Problems) < mostRefusals && !slices.ContainsFunc(d.Problems, func(known *problem.Problem) bool { return known.Cause == p.Cause }) {
		d.Problems = append(d.Problems, p)
	}
}

// address finds one letter again, unless it has been taken out since.
type address struct {
	id       string
	sequence uint64
}

func (r *Runner) addresses(picks *Selection) (_ map[name][]address, err error) {
	all := map[name][]address{}
	for _, l := range r.letters(picks, &err) {
		n := name{l.SessionID, l.WorkflowID}
		all[n] = append(all[n], address{l.ID, l.SequenceNumber})
	}
	return all, err
}

func (r *Runner) letterAt(n name, at address) (record wire.Record) {
	key := wire.AppendKey(nil, wire.TypeDeadLetter, &n.letterDraft(at.id, nil).Header.Topic)
	r.bus.Relay.View(func(c *cache.Cache, _ uint64) {
		if found := c.Get(key); found != nil && found.Sequence() == at.sequence {
			record = slices.Clone(found)
		}
	})
	return record
}

// Redrive gives each selected letter to the node that it failed at, under the
// workflow's current definition. A letter leaves the list in the commit that
// puts its message back into the run.
func (r *Runner) Redrive(ctx context.Context, picks Selection) (done Decided, _ error) {
	waiting, err := r.addresses(&picks)
	bounded, cancel := context.WithTimeout(ctx, longestRedrive)
	defer cancel()
	for ; err == nil && len(waiting) > 0 && bounded.Err() == nil; err = ctx.Err() {
		before := done.Count
		for n, addresses := range waiting {
			if waiting[n] = r.redriveSome(bounded, n, addresses, &done); len(waiting[n]) == 0 {
				delete(waiting, n)
			}
		}
		if done.Count == before && len(waiting) > 0 {
			time.Sleep(20 * time.Millisecond) // for the nodes to make room
		}
	}
	for _, addresses := range waiting {
		done.Left += len(addresses)
	}
	return done, err
}

// redriveSome makes one commit, and returns the letters that are left.
func (r *Runner) redriveSome(ctx context.Context, n name, addresses []address, done *Decided) []address {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	w := r.find(n)
	if runs := r.attachedRuns(); runs != nil && w != nil && w.hold == nil {
		return r.redriveInRuns(ctx, runs, n, addresses, done)
	}
	tried, count := 0, 0
	var refusals []error
	err := checkReads(n, w)
	if err == nil {
		err = w.worker.ask(ctx, func(s *shift) error {
			for ; tried < len(addresses) && !s.full(); tried++ {
				if record := r.letterAt(n, addresses[tried]); record == nil {
					continue
				} else if err := s.redrive(record); errors.Is(err, engine.ErrBusy) {
					break
				} else if err != nil {
					refusals = append(refusals, err)
				} else {
					count++
				}
			}
			return nil
		})
	}
	if problem.Has(err, problem.Unavailable) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return addresses // another version is taking over, or the time is up
	} else if err != nil {
		done.refuse(len(addresses), err)
		return nil
	}
	for _, err := range refusals {
		done.refuse(1, err)
	}
	done.Count += count
	return addresses[tried:]
}

func (s *shift) redrive(record wire.Record) error {
	stored, err := readLetter(record)
	if err != nil {
		return err
	}
	letter, err := stored.forEngine()
	if err != nil {
		return err
	}
	if err := s.requeue(letter); err != nil {
		return err
	}
	s.batch.Add(s.name.letterDraft(stored.ID, nil))
	return nil
}

// requeue gives a letter to the node that it failed at.
func (f *feed) requeue(letter engine.DeadLetter) (err error) {
	m := &letter.Input.Message
	header := m.Header()
	if slices.ContainsFunc(f.triggers, func(t *trigger) bool { return t.node.ID == letter.NodeID }) {
		if !m.Payload().IsJSON() {
			err = f.asJSON(m, wire.NewTypeID(header.PayloadSchemaID, header.PayloadTemplateID))
		}
		if err != nil {
			return problem.New(problem.InvalidMessage, "message %d still cannot be decoded: %w", header.SequenceNumber, err).Fix("drop its letter")
		} else if f.tooLarge(m) {
			return problem.New(problem.TooLarge, "message %d is still over messaging.max-payload-bytes", header.SequenceNumber).Fix("raise that, or drop its letter")
		}
		envelope := m.Envelope()
		envelope.Timestamp = time.Unix(0, header.SequencerNanoTime)
		*m = m.WithEnvelope(envelope)
	}
	if err := f.run.Requeue(letter, portOf(header.Voided)); err != nil {
		return err
	}
	f.at.Lenient = max(f.at.Lenient, letter.Input.Cause)
	return nil
}

// Drop gives the selected letters up. A split that waited for one closes without it.
func (r *Runner) Drop(ctx context.Context, picks Selection) (done Decided, _ error) {
	const mostInCommit = 4096
	all, err := r.addresses(&picks)
	if err != nil {
		return done, err
	}
	for n, addresses := range all {
		for some := range slices.Chunk(addresses, mostInCommit) {
			count, err := r.dropSome(n, some)
			if err != nil {
				return done, err
			}
			done.Count += count
		}
		if runs := r.attachedRuns(); runs != nil {
			runs.Dropped(n.SessionID, n.WorkflowID)
		}
		if w := r.find(n); w != nil && w.worker != nil {
			// The splits must close even if the caller has gone. A worker that has ended finds out when it next starts.
			_ = w.worker.ask(context.WithoutCancel(ctx), func(s *shift) error {
				s.discardDropped()
				return nil
			})
		}
	}
	return done, nil
}

func (r *Runner) dropSome(n name, addresses []address) (count int, err error) {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	var batch runstate.Batch
	for _, at := range addresses {
		if r.letterAt(n, at) != nil {
			batch.Add(n.letterDraft(at.id, nil))
		}
	}
	if batch.Count > 0 {
		_, err = r.ledger.Commit(&batch)
	}
	return int(batch.Count), err
}

// redriveInRuns is redriveSome for a workflow that does not read the bus.
func (r *Runner) redriveInRuns(ctx context.Context, runs Runs, n name, addresses []address, done *Decided) (left []address) {
	const mostAtOnce = 64 // each is a commit
	some := addresses[:min(mostAtOnce, len(addresses))]
	for _, at := range some {
		record := r.letterAt(n, at)
		if record == nil {
			continue
		}
		stored, err := readLetter(record)
		var letter engine.DeadLetter
		if err == nil {
			letter, err = stored.forEngine()
		}
		if err == nil {
			err = runs.Redrive(ctx, n.SessionID, n.WorkflowID, stored.ExecutionID, letter, n.letterDraft(at.id, nil))
		}
		if problem.Has(err, problem.Unavailable) || err != nil && ctx.Err() != nil {
			left = append(left, at)
		} else if err != nil {
			done.refuse(1, err)
		} else {
			done.Count++
		}
	}
	return slices.Concat(addresses[len(some):], left)
}
