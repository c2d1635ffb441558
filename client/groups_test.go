package client_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

var billing = client.SubscribeOptions{Filters: []string{"Order"}, Group: "billing"}

// crew checks what a group's members do between them.
type crew struct {
	t       *testing.T
	working sync.WaitGroup
	sent    int

	mu      sync.Mutex
	next    map[string]int // topic: the first that nobody has handled
	handled int            // without repeats
	repeats int
	by      map[string]int
}

const crewTopics = 200

func newCrew(t *testing.T) *crew {
	c := &crew{t: t, next: map[string]int{}, by: map[string]int{}}
	t.Cleanup(c.working.Wait)
	return c
}

func (c *crew) send(publisher *client.Client, count int) {
	for range count {
		_, err := publisher.Send(c.t.Context(), st.JSON(fmt.Sprint("Order/s/g/", c.sent%crewTopics), "%d", c.sent/crewTopics))
		st.Check(c.t, err)
		c.sent++
	}
	st.Check(c.t, publisher.Flush(c.t.Context()))
}

// join adds a member, which calls before ahead of each message and gives up if that fails.
func (c *crew) join(address, name string, before func() error) (leave func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	subscription, err := st.Connect(c.t, address, name).Subscribe(ctx, billing)
	st.Check(c.t, err)
	left := make(chan struct{})
	c.working.Go(func() {
		defer close(left)
		_ = subscription.Run(ctx, client.Handlers{Message: func(m message.Message) error {
			if before != nil {
				if err := before(); err != nil {
					return err
				}
			}
			c.handle(name, m)
			return nil
		}})
	})
	return func() { cancel(); <-left }
}

func (c *crew) handle(member string, m message.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, _ := strconv.Atoi(m.Payload().String())
	switch topic := m.Topic().ID; {
	case n > c.next[topic]:
		c.t.Errorf("%s got %d of topic %s before anyone had %d", member, n, topic, c.next[topic])
	case n < c.next[topic]:
		c.repeats++
	default:
		c.next[topic]++
		c.handled++
	}
	c.by[member]++
}

func (c *crew) await(what string, holds func() bool) {
	c.t.Helper()
	st.Eventually(c.t, what, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return holds()
	})
}

func (c *crew) finish() (repeats int) {
	c.t.Helper()
	c.await("all is handled", func() bool { repeats = c.repeats; return c.handled == c.sent })
	return repeats
}

func TestAGroupSharesTopicsInOrderAndRepeatsNothingUnlessAMemberDies(t *testing.T) {
	t.Parallel()
	s := st.StartLasting(t, server.Options{Sync: server.SyncInterval})
	publisher, c := st.Connect(t, s.Addr(), "shop"), newCrew(t)
	st.Publish(t, publisher, st.JSON("Order/s/g/early", "7")) // before the group, so not its own
	leave := []func(){c.join(s.Addr(), "a", nil)}
	for _, name := range []string{"b", "c", "d"} {
		c.send(publisher, 5000)
		leave = append(leave, c.join(s.Addr(), name, nil))
		for got := false; !got; c.await("", func() bool { got = c.by[name] > 0; return true }) {
			c.send(publisher, 1000)
		}
	}
	for _, stop := range leave {
		c.send(publisher, 5000)
		stop()
	}
	_, err := publisher.Subscribe(t.Context(), client.SubscribeOptions{Filters: []string{"Other"}, Group: billing.Group})
	st.Refused(t, err, client.ErrConflict)
	c.send(publisher, 1000)
	s.Restart(t)

	// A handler's failure hands that very message on.
	count := 0
	c.join(s.Addr(), "failing", func() error {
		if count++; count == 500 {
			return errors.New("out of order")
		}
		return nil
	})
	c.await("it has worked", func() bool { return c.by["failing"] == 499 })
	stop := c.join(s.Addr(), "last", nil)
	if repeats := c.finish(); repeats > 0 {
		t.Errorf("%d messages were handled twice", repeats)
	}
	st.Refused(t, publisher.DeleteGroup(t.Context(), billing.Group), client.ErrConflict)
	stop()
	st.Eventually(t, "the group is deleted", func() bool { return publisher.DeleteGroup(t.Context(), billing.Group) == nil })
	if groups, err := publisher.Groups(t.Context()); err != nil || len(groups) > 0 {
		t.Errorf("groups: %+v, %v", groups, err)
	}
}

func TestWhatADeadMemberHadNotAcknowledgedGoesToAnother(t *testing.T) {
	t.Parallel()
	s := st.Start(t, server.Options{Sync: server.SyncInterval})
	publisher, c, cable := st.Connect(t, s.Addr(), "shop"), newCrew(t), st.NewProxy(t, s.Addr())
	count, stuck := 0, make(chan struct{})
	c.join(cable.Addr(), "dying", func() error {
		if count++; count == 700 {
			close(stuck)
			<-t.Context().Done()
			return t.Context().Err()
		}
		return nil
	})
	c.send(publisher, 5000)
	<-stuck
	c.join(s.Addr(), "heir", nil)
	st.Eventually(t, "the group has two members", func() bool {
		groups, err := publisher.Groups(t.Context())
		return err == nil && groups[0].Members == 2 && groups[0].Lag > 4000
	})
	c.await("", func() bool {
		if c.by["heir"] > 0 {
			t.Error("a topic went to the heir while the first member had it in hand")
		}
		return true
	})
	cable.Point("")
	if repeats := c.finish(); repeats >= 700 {
		t.Errorf("%d messages were handled twice", repeats)
	}
}

func TestAMemberThatIsCutOffDropsTheWorkInHand(t *testing.T) {
	t.Parallel()
	s := st.Start(t, server.Options{Sync: server.SyncInterval})
	publisher, c, cable := st.Connect(t, s.Addr(), "shop"), newCrew(t), st.NewProxy(t, s.Addr())
	c.join(s.Addr(), "founder", nil)()
	c.send(publisher, 10000)
	count, connections, afterCut := 0, 0, 0
	c.join(cable.Addr(), "cut", func() error {
		// Portions have doubled by then, so hundreds of messages are in hand.
		if count++; count == 4200 {
			connections = cable.Accepted()
			cable.Point(s.Addr())
		}
		if cable.Accepted() == connections && afterCut < 200 {
			if afterCut++; afterCut == 200 {
				t.Error("the member works on, though its topics may be another's")
			}
			time.Sleep(25 * time.Millisecond) // the work has become slow
		}
		return nil
	})
	c.finish()
}

func TestAQuietGroupKeepsUpWithRetentionAcrossARestart(t *testing.T) {
	t.Parallel()
	s, ctx := st.StartLasting(t, server.Options{Sync: server.SyncInterval, Settings: map[string]string{"journal.max-bytes": "64KiB"}}), st.Context(t)
	publisher, c := st.Connect(t, s.Addr(), "shop"), newCrew(t)
	leave := c.join(s.Addr(), "a", nil)
	start := st.Publish(t, publisher, st.JSON("Other/s/g/i", "1"))
	st.Eventually(t, "retention has passed the group's start", func() bool {
		st.Publish(t, publisher, st.JSON("Other/s/g/i", "%q", strings.Repeat("x", 2000)))
		for _, err := range publisher.Log(ctx, client.LogOptions{From: start, To: start}) {
			return errors.Is(err, client.ErrPositionLost)
		}
		return false
	})
	last := st.Publish(t, publisher, st.JSON("Other/s/g/i", "1"))
	st.Eventually(t, "the group has passed over it all", func() bool {
		groups, err := publisher.Groups(ctx)
		return err == nil && groups[0].Position >= last
	})
	leave()
	s.Restart(t)
	order := st.Publish(t, publisher, st.JSON("Order/s/g/i", "1"))
	if got := st.Watch(t, publisher, billing).Through(t, order); len(got) != 1 {
		t.Errorf("the group got %v", got)
	}
}
