package client_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

const limitTopic = "Limit/risk/fx/EUR"

func editOf(version uint64, patch string) client.Edit {
	return client.Edit{Topic: message.MustParseTopic(limitTopic), Version: version, Patch: message.JSON([]byte(patch)), Timeout: st.Patience}
}

// takeEdits hands an owner's edit requests to the test.
func takeEdits(t *testing.T, owner *client.Client) <-chan *client.EditRequest {
	requests := make(chan *client.EditRequest, 10)
	var handling sync.WaitGroup
	handling.Go(func() {
		_ = owner.HandleEdits(t.Context(), func(r *client.EditRequest) error { requests <- r; return nil })
	})
	t.Cleanup(handling.Wait)
	return requests
}

type edited struct {
	message.Message
	err error
}

func startEdit(ctx context.Context, c *client.Client, edit client.Edit) <-chan edited {
	done := make(chan edited, 1)
	go func() {
		m, err := c.Edit(ctx, edit)
		done <- edited{m, err}
	}()
	return done
}

func TestTheOwnerAcceptsOrRejectsAnEdit(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{}), st.Context(t)
	owner, asker := st.Connect(t, s.Addr(), "risk"), st.Connect(t, s.Addr(), "trader")
	version := st.Publish(t, owner, st.JSON(limitTopic, `{"max":1,"id":9007199254740993}`).WithEditable(true).
		WithCacheMode(message.CacheForever).WithMetadata(message.Metadata{}.WithText("desk", "london")))
	requests := takeEdits(t, owner)

	answer := startEdit(ctx, asker, editOf(version, `{"max":99}`))
	st.Check(t, (<-requests).Reject(ctx, "too high"))
	if got := <-answer; !errors.Is(got.err, client.ErrRejected) || !strings.Contains(got.err.Error(), "too high") {
		t.Fatalf("got %v", got.err)
	}

	answer = startEdit(ctx, asker, editOf(0, `{"max":2}`))
	request := <-requests
	if request.Requester != "trader" || request.Version != version || request.Current.String() != `{"max":1,"id":9007199254740993}` {
		t.Fatalf("the request is %+v", request)
	}
	_, err := request.Accept(ctx, message.JSON([]byte("{")))
	st.Refused(t, err, client.ErrInvalidMessage)
	ack, err := request.Accept(ctx, request.Proposed)
	st.Check(t, err)
	got := <-answer
	st.Check(t, got.err)
	if h := got.Header(); got.Payload().String() != `{"max":2,"id":9007199254740993}` || h.SequenceNumber != ack.Last || !h.Editable ||
		h.CauseSequenceNumber != request.SequenceNumber || h.ApplicationName != "risk" || h.CacheMode != message.CacheForever ||
		got.Metadata().String() != `{"desk":"london"}` {
		t.Errorf("the new value is %s", got.Message)
	}
	if again, err := request.Accept(ctx, request.Proposed); err != nil || again.Last != ack.Last || len(st.Log(t, asker, "Limit")) != 2 {
		t.Errorf("accepting twice gave %d, %v", again.Last, err)
	}
}

func TestAnEditIsRefusedIfTheValueIsAbsentFixedOrNewer(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{}), st.Context(t)
	c := st.Connect(t, s.Addr(), "risk")
	refused := func(edit client.Edit, kind error) {
		t.Helper()
		_, err := c.Edit(ctx, edit)
		st.Refused(t, err, kind)
	}
	refused(editOf(0, `{}`), client.ErrNotFound)
	old := st.Publish(t, c, st.JSON(limitTopic, `{}`))
	refused(editOf(old, `{}`), client.ErrForbidden)
	st.Publish(t, c, st.JSON(limitTopic, `{}`).WithEditable(true))
	refused(editOf(old, `{}`), client.ErrConflict)
	refused(editOf(0, `{`), client.ErrInvalidMessage)
	refused(editOf(0, `"`+strings.Repeat("x", 1<<16)+`"`), client.ErrTooLarge)
	if requests := st.Log(t, c, "ordo.edit"); len(requests) > 0 {
		t.Errorf("a refused edit was sequenced: %s", requests[0])
	}
}

func TestOfTwoEditsAgainstOneVersionOneWins(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{}), st.Context(t)
	for _, byServer := range []bool{false, true} {
		owner := st.ConnectWith(t, client.Options{Servers: []string{s.Addr()}, Application: "risk", ServerEdits: byServer})
		version := st.Publish(t, owner, st.JSON(limitTopic, `{"max":1}`).WithEditable(true))
		first, second := startEdit(ctx, owner, editOf(version, `{"a":1}`)), startEdit(ctx, owner, editOf(version, `{"b":1}`))
		if !byServer {
			requests := takeEdits(t, owner)
			one, other := <-requests, <-requests
			_, err := other.Accept(ctx, other.Proposed)
			st.Check(t, err)
			_, err = one.Accept(ctx, one.Proposed)
			st.Refused(t, err, client.ErrConflict)
		}
		won, lost := <-first, <-second
		if won.err != nil {
			won, lost = lost, won
		}
		st.Check(t, won.err)
		st.Refused(t, lost.err, client.ErrConflict)
		if now, _, err := owner.Get(ctx, won.Topic()); err != nil || st.Line(now) != st.Line(won.Message) {
			t.Errorf("the value is %s, %v", now, err)
		}
		if byServer { // and it stays the server's to edit
			_, err := owner.Edit(ctx, editOf(0, `{"max":null}`))
			st.Check(t, err)
		}
	}
}

func TestAnEditThatTimedOutCannotBeAccepted(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{}), st.Context(t)
	owner := st.Connect(t, s.Addr(), "risk")
	st.Publish(t, owner, st.JSON(limitTopic, `{"max":1}`).WithEditable(true))
	edit := editOf(0, `{"max":2}`)
	edit.Timeout = 20 * time.Millisecond
	if _, err := owner.Edit(ctx, edit); !errors.Is(err, client.ErrTimedOut) || !strings.Contains(err.Error(), `no instance of the application "risk"`) {
		t.Fatalf("with no owner: %v", err)
	}
	requests := takeEdits(t, owner)
	for ; len(requests) == 0; edit.Timeout *= 2 { // a slow disk may use up a short wait
		_, err := owner.Edit(ctx, edit)
		st.Refused(t, err, client.ErrTimedOut)
	}
	late := <-requests
	_, err := late.Accept(ctx, late.Proposed)
	st.Refused(t, err, client.ErrTimedOut)
	st.Equal(t, "values", st.Payloads(st.Log(t, owner, "Limit")), []string{`{"max":1}`})
}

func TestAnOpenEditOutlastsARestartAndGoesToTheLeader(t *testing.T) {
	t.Parallel()
	s, ctx := st.StartLasting(t, server.Options{}), st.Context(t)
	owner, asker := st.Connect(t, s.Addr(), "risk"), st.Connect(t, s.Addr(), "trader")
	st.Publish(t, owner, st.JSON(limitTopic, `{"max":1}`).WithEditable(true))
	st.Check(t, owner.Lead(ctx, client.LeadOptions{Lease: time.Minute}, func(ctx context.Context, term client.Term) error {
		standby := takeEdits(t, owner)
		answer := startEdit(ctx, asker, editOf(0, `{"max":2}`))
		st.Eventually(t, "the request is stored", func() bool { return len(st.Log(t, asker, "ordo.edit")) == 1 })
		s.Restart(t)
		request := <-takeEdits(t, term.Client)
		_, err := request.Accept(ctx, request.Proposed)
		if got := <-answer; got.err != nil || got.Payload().String() != `{"max":2}` || len(standby) > 0 {
			t.Errorf("got %s, %v; the standby got %d", got.Message, got.err, len(standby))
		}
		return err
	}))
	if n := len(st.Log(t, asker, "ordo.edit")); n != 2 {
		t.Errorf("%d messages for one request and its outcome", n)
	}
}

func TestAnEditIsOfferedAgainWhenItsTakerGoes(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{}), st.Context(t)
	first, second := st.Connect(t, s.Addr(), "risk"), st.Connect(t, s.Addr(), "risk")
	st.Publish(t, first, st.JSON(limitTopic, `{"max":1}`).WithEditable(true))
	answer := startEdit(ctx, st.Connect(t, s.Addr(), "trader"), editOf(0, `{"max":2}`))
	var dropped *client.EditRequest
	st.Refused(t, first.HandleEdits(ctx, func(r *client.EditRequest) error { dropped = r; return errEnough }), errEnough)
	st.Refused(t, second.HandleEdits(ctx, func(r *client.EditRequest) error {
		_, err := r.Accept(ctx, r.Proposed)
		return cmp.Or(err, errEnough)
	}), errEnough)
	st.Check(t, (<-answer).err)
	st.Refused(t, dropped.Reject(ctx, "too late"), client.ErrConflict)
}

func TestANewLeaderGetsTheEditsThatOthersHadInHand(t *testing.T) {
	t.Parallel()
	s, ctx := st.Start(t, server.Options{}), st.Context(t)
	owner := st.Connect(t, s.Addr(), "risk")
	st.Publish(t, owner, st.JSON(limitTopic, `{"max":1}`).WithEditable(true))
	answer := startEdit(ctx, st.Connect(t, s.Addr(), "trader"), editOf(0, `{"max":2}`))
	deposed := <-takeEdits(t, owner)
	st.Refused(t, owner.Lead(ctx, client.LeadOptions{Lease: time.Minute}, func(ctx context.Context, term client.Term) error {
		st.Refused(t, deposed.Reject(ctx, "not mine to say"), client.ErrNotLeader)
		_, err := deposed.Accept(ctx, deposed.Proposed)
		st.Refused(t, err, client.ErrNotLeader)
		return term.Client.HandleEdits(ctx, func(r *client.EditRequest) error {
			_, err := r.Accept(ctx, r.Proposed)
			return cmp.Or(err, errEnough)
		})
	}), errEnough)
	st.Check(t, (<-answer).err)
}

func TestAnAnswerThatComesTooLateDoesNotEndTheHandling(t *testing.T) {
	t.Parallel()
	ctx, _, owner := newBus(t)
	editable := st.JSON(limitTopic, `{"max":1}`).WithEditable(true)
	for _, meanwhile := range []message.Message{editable, editable.WithEditable(false), message.Void(editable.Topic())} {
		st.Publish(t, owner, editable)
		startEdit(ctx, owner, editOf(0, `{"max":2}`))
		var late error
		st.Refused(t, owner.HandleEdits(ctx, func(r *client.EditRequest) error {
			if late != nil {
				return cmp.Or(r.Reject(ctx, "no"), errEnough)
			}
			st.Publish(t, owner, meanwhile)
			if _, late = r.Accept(ctx, r.Proposed); late == nil {
				t.Error("it was accepted after", meanwhile)
				return errEnough
			}
			st.Publish(t, owner, editable)
			startEdit(ctx, owner, editOf(0, `{"max":3}`))
			return fmt.Errorf("accepting: %w", late)
		}), errEnough)
	}
}
