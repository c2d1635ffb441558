//go:build unix

package chaostest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/natstest"
)

const (
	journalSubjects = streamName + ".journal."
	fenceSubject    = journalSubjects + "fence"
	// window is how many slots a writer may have unconfirmed, and how many fences a claim has.
	window = 32
)

// A trap holds the slots of one large batch on their way to NATS, and all that their writer sends after them.
// It also stops the writer's rivals, just before their claims or just after.
type trap struct {
	rig         *rig
	holdsClaims bool
	published   chan error

	mutex  sync.Mutex
	writer *node
	slots  []held // Each once, though the writer resends them.
	rivals []held
}

type held struct {
	*natstest.Publish
	proxy *natstest.Proxy
}

func (h held) expects() uint64 {
	sequence, _ := h.Expects()
	return sequence
}

// springTrap returns once so many slots are held, and a rival has come as far as it is let.
func (r *rig) springTrap(slots int, holdsClaims bool) *trap {
	// A takeover at the wrong moment, on a starved machine, can leave the trap with too little.
	for range 10 {
		t := &trap{rig: r, holdsClaims: holdsClaims, published: make(chan error, 1)}
		for _, n := range r.nodes {
			for _, proxy := range n.toNATS {
				proxy.HoldIf(func(p *natstest.Publish) bool { return t.catch(n, held{p, proxy}) })
			}
		}
		bulk, size := r.load.bulk, (2*slots-1)*r.slotBytes/2
		if slots == window {
			size += 2 * r.slotBytes // More than the writer may send.
		}
		go func() { t.published <- bulk.publish(bulk.noisy(size)) }()
		r.await("slots to be held, and a rival to act", t.sprung)
		if caught, _ := t.caught(); len(caught) >= slots {
			r.note("%d slots of %s are held, the first expecting %d", len(caught), t.writer.name, caught[0].expects())
			return t
		}
		t.open()
		r.awaitWhole()
	}
	r.t.Fatalf("no writer ever had %d slots under way", slots)
	return nil
}

func (t *trap) catch(from *node, p held) bool {
	if !strings.HasPrefix(p.Subject, journalSubjects) {
		return false
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.writer == nil && len(p.Data) > t.rig.slotBytes/2 { // The steady load's slots are small, and compress well.
		t.writer = from
	}
	isFence := p.Subject == fenceSubject
	switch {
	case t.writer == nil:
		return false
	case from == t.writer:
		if !isFence && !slices.ContainsFunc(t.slots, func(slot held) bool { return slot.expects() == p.expects() }) {
			t.slots = append(t.slots, p)
		}
		return true
	case isFence && t.holdsClaims, !isFence && p.expects() > t.slots[0].expects():
		t.rivals = append(t.rivals, p)
		return true
	}
	return false
}

func (t *trap) caught() (slots, rivals []held) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Clone(t.slots), slices.Clone(t.rivals)
}

// sprung reports whether a rival has sent a whole claim, or has won one and begun to write.
func (t *trap) sprung() bool {
	_, rivals := t.caught()
	return slices.ContainsFunc(rivals, func(p held) bool { return p.Subject != fenceSubject || p.Header.Get("Nats-Batch-Commit") != "" })
}

// release hands a slot to NATS, and reports whether that stored it.
func (t *trap) release(slot held) (stored bool) {
	r := t.rig
	r.await("NATS to answer a slot", func() bool {
		ctx, cancel := context.WithTimeout(r.ctx, patience/10)
		defer cancel()
		reply, err := slot.proxy.Release(ctx, slot.Publish)
		if err != nil {
			return false // NATS is electing a leader.
		}
		var ack struct {
			jetstream.PubAck
			Error *jetstream.APIError
		}
		r.must(json.Unmarshal(reply.Data, &ack))
		stored = ack.Error == nil && !ack.Duplicate
		return true
	})
	return stored
}

// open lets the rivals go on, drops what else is held, and waits for the large message to be acknowledged.
func (t *trap) open() {
	r := t.rig
	// Claims go first, whole, so that they meet the stream as the released slots have left it.
	_, rivals := t.caught()
	for _, p := range rivals {
		ctx, cancel := context.WithTimeout(r.ctx, patience/10)
		_, _ = p.proxy.Release(ctx, p.Publish) // The rival deals with the answer, or with the lack of one.
		cancel()
	}
	for _, n := range r.nodes {
		for _, proxy := range n.toNATS {
			proxy.Hold()
			proxy.Take()
		}
	}
	r.await("the large message to be answered", func() bool { return len(t.published) > 0 })
	r.must(<-t.published)
}

// perhapsKillWriter leaves it to the seed whether the writer lives to hear the answers. It returns what undoes that.
func (t *trap) perhapsKillWriter() (restart func()) {
	if t.rig.random.IntN(2) == 0 {
		return func() {}
	}
	t.writer.kill()
	return t.writer.start
}

// releaseAfterClaim offers the slots to a stream that ends with the rival's fences, where a late slot comes nearest to
// fitting. A refusal changes nothing, so one takeover serves for every order.
func releaseAfterClaim(count int) func(*rig) {
	return func(r *rig) {
		t := r.springTrap(count, false)
		restart := t.perhapsKillWriter()
		slots, _ := t.caught()
		if len(slots) > window {
			r.t.Fatalf("%s had %d slots unconfirmed", t.writer.name, len(slots))
		}
		reversed := slices.Clone(slots)
		slices.Reverse(reversed)
		orders := append(permutations(slots[:3]), slots, reversed, shuffled(r.random, slots))
		for _, slot := range slices.Concat(orders...) {
			if t.release(slot) {
				r.t.Fatalf("after a takeover NATS stored the slot of %s that expected %d", t.writer.name, slot.expects())
			}
		}
		t.open()
		restart()
	}
}

// releaseBeforeClaim lands slots between a rival's reading of the stream and its claim. In order, they complete a
// batch that nobody has acknowledged. In any other, they leave a part of one.
func releaseBeforeClaim(order []int) func(*rig) {
	return func(r *rig) {
		t := r.springTrap(len(order), true)
		restart := t.perhapsKillWriter()
		slots, _ := t.caught()
		var fates []string
		for _, i := range order {
			fates = append(fates, fmt.Sprint(i, " stored: ", t.release(slots[i])))
		}
		r.note("released slots: %s", strings.Join(fates, ", "))
		t.open()
		restart()
	}
}

func permutations[T any](items []T) (all [][]T) {
	if len(items) == 0 {
		return [][]T{nil}
	}
	for i, first := range items {
		for _, others := range permutations(slices.Delete(slices.Clone(items), i, i+1)) {
			all = append(all, append([]T{first}, others...))
		}
	}
	return all
}
