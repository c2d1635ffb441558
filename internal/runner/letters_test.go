package runner_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/nodes/waiting"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/runner"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
)

func divide(expression, policy string) string {
	return fmt.Sprintf("map MAPPER mapping: {n: %s}, engine: {%s}", expression, policy)
}

func (s *site) redrive(picks runner.Selection, want int) {
	s.t.Helper()
	if done, err := s.Redrive(s.ctx, picks); err != nil || done.Count != want || done.Left+done.Refused > 0 {
		s.t.Fatalf("redriving gave %+v and %v, want %d", done, err, want)
	}
}

func (s *site) skip(request runner.Skipping) runner.Skipped {
	s.t.Helper()
	request.SessionID, request.WorkflowID = "default", "w"
	done, err := s.Skip(request)
	st.Check(s.t, err)
	return done
}

func TestALetterHoldsItsSplitOpenUntilItIsRedrivenOrDropped(t *testing.T) {
	s := newSite(t)
	file := func(expression string) string {
		return chain("w", "split SPLITTER itemsPath: payload", divide(expression, "onError: ROUTE, retry: {maxAttempts: 2, backoffMs: 1}"),
			"join AGGREGATE by: sequence", "show MAPPER mapping: {n: 'payload.items.![n]', missing: payload.missing}")
	}
	s.apply(file("6 / payload"))
	s.publish("In/a/b/c", "[1,0,3]", "[0,2]", "[6]", "[3,0]")
	s.await("three have failed", func(w runner.Status) bool { return w.DeadLetters == 3 && w.Unfinished == 7 })
	s.wantOut(`{"n":[1],"missing":[]}`)
	letters := s.letters()
	if l := letters[0]; len(letters) != 3 || l.NodeID != "map" || l.Attempts != 2 || !strings.Contains(l.Error, "zero") || l.Message.Envelope().SequenceNumber != 2 {
		t.Fatalf("the letters are %+v", letters)
	}

	s.restart()
	s.redrive(runner.Selection{IDs: []string{letters[0].Message.Envelope().ID}}, 1)
	s.await("it is a letter again", func(w runner.Status) bool { return w.DeadLetters == 3 })
	if again := s.letters()[2]; again.ID != letters[0].ID || again.Message.Envelope().ID != letters[0].Message.Envelope().ID {
		t.Errorf("the letter %+v has come back as %+v", letters[0], again)
	}
	s.redrive(runner.Selection{IDs: []string{letters[0].ID}, Through: letters[2].SequenceNumber}, 0)

	done, err := s.Drop(s.ctx, runner.Selection{IDs: []string{letters[1].ID}})
	if s.settle(5); err != nil || done.Count != 1 {
		t.Fatalf("dropping gave %+v and %v", done, err)
	}
	s.apply(file("payload"))
	s.restart()
	s.redrive(runner.Selection{WorkflowID: "w", NodeID: "map"}, 2)
	if w := s.settle(0); w.DeadLetters != 0 {
		t.Errorf("the status is %+v", w)
	}
	s.wantOut(`{"n":[1],"missing":[]}`, `{"n":[3],"missing":[1]}`, `{"n":[2,0],"missing":[]}`, `{"n":[6,0,2],"missing":[]}`)
}

func TestALetterDroppedWhileItsWorkflowIsStoppedClosesItsSplitLater(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", "split SPLITTER itemsPath: payload", divide("6 / payload", "onError: ROUTE"), "join AGGREGATE by: sequence", "show MAPPER mapping: {missing: payload.missing}"))
	s.publish("In/a/b/c", "[1,0]", "null")
	s.stopped()
	if done, err := s.Redrive(s.ctx, runner.Selection{}); err != nil || done.Refused != 1 || done.Problems[0].Code != problem.Conflict {
		t.Errorf("redriving into a stopped workflow gave %+v and %v", done, err)
	}
	_, err := s.Drop(s.ctx, runner.Selection{})
	st.Check(t, err)
	s.skip(runner.Skipping{Drop: true})
	s.settle(0)
	if s.wantOut(`{"missing":[2]}`); len(s.letters()) != 0 {
		t.Errorf("the letters are %+v", s.letters())
	}
}

func TestWhatANodeSendsToAnUnwiredErrorPortIsALetter(t *testing.T) {
	s := newSite(t)
	deepest := strings.Repeat("[", message.MaxJSONDepth) + strings.Repeat("]", message.MaxJSONDepth)
	s.apply(chain("w", "split SPLITTER itemsPath: payload.lines, errorPort: error"))
	s.publish("In/a/b/c", `{"n":1.10}`, deepest)
	s.settle(0)
	s.apply(chain("w", "split FILTER condition: true"))
	s.redrive(runner.Selection{}, 2)
	s.settle(0)
	s.wantOut(`{"n":1.10}`, deepest)
}

func TestSkippingGoesPastOneMessageAndKeepsIt(t *testing.T) {
	for name, before := range map[string][]string{"at once": nil, "after a wait": {"wait DELAY delayMs: 2"}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.apply(chain("w", append(before, divide("6 / payload", ""))...))
			last := s.publish("In/a/b/c", "1", "0", "2", "0", "3")
			for _, bad := range []uint64{last - 3, last - 1} {
				if w := s.stopped(); w.StoppedAt != bad {
					t.Fatalf("the status is %+v, want a stop at %d", w, bad)
				}
				if _, err := s.Skip(runner.Skipping{SessionID: "default", WorkflowID: "w", Sequence: last}); !problem.Has(err, problem.Conflict) {
					t.Errorf("skipping another message gave %v", err)
				}
				s.skip(runner.Skipping{Sequence: bad})
				s.skip(runner.Skipping{Sequence: bad})
				s.restart()
			}
			s.settle(0)
			s.wantOut(`{"n":6}`, `{"n":3}`, `{"n":2}`)
			s.redrive(runner.Selection{}, 2)
			s.await("both are letters again", func(w runner.Status) bool { return w.DeadLetters == 2 })
		})
	}
}

func TestARejectionIsKeptWhenItStopsTheWorkflow(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", ask))
	s.publish("In/a/b/c", "1", "2")
	s.settle(2)
	st.Check(t, s.Answer(s.ctx, "default", "w", s.signals()[0].Ticket, waiting.Answer{Decision: "reject"}))
	s.restart()
	s.stopped()
	s.skip(runner.Skipping{})
	s.settle(1)
	if l := s.letters(); len(l) != 1 || !strings.Contains(l[0].Error, "rejected") {
		t.Errorf("the letters are %+v", l)
	}
}

func TestAMessageTooLargeForTheTriggerCanBeSkippedAndRedriven(t *testing.T) {
	s := newSite(t, func(s *site) { s.options.MaxPayloadBytes = 4 })
	s.apply(chain("w"))
	s.publish("In/a/b/c", "12345", "1")
	s.stopped()
	s.skip(runner.Skipping{})
	s.settle(0)
	if done, err := s.Redrive(s.ctx, runner.Selection{}); err != nil || done.Refused != 1 {
		t.Errorf("redriving gave %+v and %v", done, err)
	}
	s.options.MaxPayloadBytes = 0
	s.restart()
	s.redrive(runner.Selection{}, 1)
	s.settle(0)
	s.wantOut("1", "12345")
}

func TestLettersKeepToTheirShareAndAreListedInPages(t *testing.T) {
	const count = 3000
	s := newSite(t, func(s *site) { s.options.StateBytes = 30 << 20 })
	s.apply(chain("w", divide("payload.n / 0", "onError: ROUTE")))
	s.apply(chain("x", "in BUS_TRIGGER topic: In", "batch AGGREGATE size: 7", "out BUS_TERMINAL topic: Batch/a/b/c"))
	s.publish("In/a/b/c", numbers(count, `{"n":%d,"pad":"`+strings.Repeat("x", 2000)+`"}`)...)
	s.await("it waits", func(w runner.Status) bool {
		return w.State == runner.Waiting && strings.Contains(w.Error, "dead letters")
	})
	st.Eventually(t, "the other has done all", func() bool { return s.Workflows()[1].Outputs == count/7 })
	s.apply(chain("w", divide("payload.n", "onError: ROUTE")))
	listed := 0
	for picks, more := (runner.Selection{}), true; more; {
		page, err := s.DeadLetters(picks, 500)
		st.Check(t, err)
		listed, picks.After, more = listed+len(page.Letters), page.Next, page.Next != 0
	}
	if w := s.Workflows()[0]; listed != w.DeadLetters || listed <= 1000 || listed >= count {
		t.Fatalf("%d letters were listed, and the status is %+v", listed, w)
	}
	s.await("all are redriven", func(w runner.Status) bool {
		_, err := s.Redrive(s.ctx, runner.Selection{})
		st.Check(t, err)
		return w.Outputs == count
	})
	st.Equal(t, "the outputs", slices.Sorted(slices.Values(st.Payloads(s.log("Out")))), slices.Sorted(slices.Values(numbers(count, `{"n":%d}`))))
}

func (s *site) fillAndTrim(kibibytes int) {
	s.t.Helper()
	for range kibibytes / 16 {
		s.publish("Filler/a/b/c", fmt.Sprintf("%q", strings.Repeat("x", 16<<10)))
	}
	s.ahead.Add(int64(2 * time.Hour))
	s.publish("Filler/a/b/c", "0")
	st.Check(s.t, s.bus.Trim(s.ctx))
}

func TestRetentionWaitsForAWorkflowAndThenStopsItByName(t *testing.T) {
	s := newSite(t, func(s *site) { s.busOptions.JournalMaxBytes, s.busOptions.JournalMaxAge = 1<<20, time.Hour })
	file := chain("w", "soft MAPPER mapping: {sku: 1, n: 6 / payload}, engine: {onError: ROUTE}", price, divide("6 / (payload.n - 6)", ""))
	s.apply(file)
	s.publish("Price/a/b/1", "10")
	bad := s.publish("In/a/b/c", "0", "1")
	s.stopped()
	s.restart()
	s.stopped()
	if s.fillAndTrim(512); s.bus.Journal.Oldest() > bad {
		t.Fatalf("age has taken message %d", bad)
	}
	s.fillAndTrim(1024)
	s.apply(strings.Replace(file, "6 / (payload.n - 6)", "payload.price", 1))
	lost := fmt.Sprintf("%d to %d", bad, s.bus.Journal.Oldest()-1)
	if w := s.stopped(); !strings.Contains(w.Error, lost) {
		t.Errorf("%q does not name the range %s", w.Error, lost)
	}
	if done := s.skip(runner.Skipping{}); fmt.Sprintf("%d to %d", done.First, done.Last) != lost {
		t.Errorf("skipping gave %+v, want %s", done, lost)
	}
	s.apply(strings.NewReplacer("6 / payload", "0", "6 / (payload.n - 6)", "payload.price").Replace(file))
	s.redrive(runner.Selection{}, 1)
	s.settle(0)
	s.wantOut(`{"n":10}`)
}

func TestRetentionKeepsWhatAWaitingMessageWillLookUp(t *testing.T) {
	s := newSite(t, func(s *site) { s.busOptions.JournalMaxBytes, s.busOptions.JournalMaxAge = 2<<20, time.Hour })
	s.apply(chain("w", ask, price))
	s.publish("Price/a/b/1", "10")
	s.publish("In/a/b/c", `{"sku":1}`)
	s.publish("Price/a/b/1", "20")
	s.fillAndTrim(512)
	s.publish("In/a/b/c", `{"sku":1}`)
	s.settle(2)
	s.restart()
	s.fillAndTrim(512)
	for _, signal := range s.signals() {
		s.approve(signal)
	}
	s.settle(0)
	s.wantOut(`{"sku":1,"price":10}`, `{"sku":1,"price":20}`)
}

func TestALetterIsNotCountedBeforeItIsStored(t *testing.T) {
	s := newSite(t)
	s.apply(chain("w", divide("6 / payload", "onError: ROUTE")))
	s.settle(0)
	var early atomic.Bool
	s.folder.Intercept(func(_, _ string) error {
		if counted := s.Workflows()[0].DeadLetters; counted > len(s.letters()) {
			early.Store(true)
		}
		return nil
	})
	s.publish("In/a/b/c", "0")
	s.await("it has failed", func(w runner.Status) bool { return w.DeadLetters == 1 })
	if s.folder.Intercept(nil); early.Load() {
		t.Error("the status had the letter while it was being written")
	}
}
