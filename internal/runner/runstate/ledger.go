package runstate

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// DefaultBudget leaves 16 MiB of Ordo's own state to definitions, positions and names.
const DefaultBudget = 240 << 20

// mostVoids bounds one commit of an erasure.
const mostVoids = 8192

// Usage is what a workflow has stored. Its bytes include commits under way, and its count of letters does not.
type Usage struct {
	StateBytes, LetterBytes int64
	Letters                 int
}

func (u *Usage) add(by Usage, timesBytes int64, timesLetters int) {
	u.StateBytes += timesBytes * by.StateBytes
	u.LetterBytes += timesBytes * by.LetterBytes
	u.Letters += timesLetters * by.Letters
}

// share is a part of the budget. One workflow may fill three quarters of it,
// so that the others always have room, and should stop taking input well before.
type share struct {
	what, mend string
	bytes      int64
}

func (s share) crowded(own, total int64) bool {
	return own >= s.bytes/2 || total >= s.bytes/8*7 && own >= s.bytes/128
}

func (s share) check(growth, own, total int64) error {
	if growth <= 0 || own <= s.bytes/4*3 && total <= s.bytes {
		return nil
	}
	return problem.New(problem.LimitReached, "its %s would take %s, and all workflows' %s; the limits are %s and %s",
		s.what, size(own), size(total), size(s.bytes/4*3), size(s.bytes)).Fix("%s", s.mend)
}

func size(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

// Ledger commits batches, and counts what each workflow has stored. It is safe
// for any number of goroutines, as long as two never commit one topic at once.
type Ledger struct {
	bus            *bus.Bus
	state, letters share

	mu     sync.Mutex
	owners map[Owner]*Usage
	total  Usage
}

// NewLedger counts what a bus holds. A budget of 0 is DefaultBudget.
func NewLedger(b *bus.Bus, budget int64) *Ledger {
	budget = cmp.Or(budget, DefaultBudget)
	l := &Ledger{
		bus: b, owners: map[Owner]*Usage{},
		state:   share{"unfinished messages and node state", "hold fewer or smaller messages, or hold them for less long", budget / 15 * 11},
		letters: share{"dead letters", "redrive or drop some", budget / 15 * 4},
	}
	held := growth{}
	for _, id := range []wire.TypeID{wire.TypeState, wire.TypeDeadLetter} {
		for r := range b.State(id) {
			held.count(r, nil)
		}
	}
	l.enter(held, +1, +1)
	return l
}

type growth map[Owner]*Usage

// count adds a record that takes the place of old, which may be nil.
func (g growth) count(r, old wire.Record) {
	topic := r.Topic("")
	owner := Owner{topic.Source, topic.Group}
	u := g[owner]
	if u == nil {
		u = &Usage{}
		g[owner.clone()] = u
	}
	now := cache.ValueOf(r).Size
	if r.Type() == wire.TypeState {
		u.StateBytes += int64(now - len(old))
	} else {
		u.LetterBytes += int64(now - len(old))
		u.Letters += min(now, 1) - min(len(old), 1)
	}
}

// enter needs the lock.
func (l *Ledger) enter(g growth, timesBytes int64, timesLetters int) {
	for owner, by := range g {
		u := l.owners[owner]
		if u == nil {
			u = &Usage{}
			l.owners[owner] = u
		}
		l.total.add(*by, timesBytes, timesLetters)
		if u.add(*by, timesBytes, timesLetters); *u == (Usage{}) {
			delete(l.owners, owner)
		}
	}
}

// Commit stores a batch, all or nothing, and returns its first record's number.
// One that would pass a share is refused with problem.LimitReached. No topic of
// ordo.state or ordo.dead may be in it twice.
func (l *Ledger) Commit(b *Batch) (first uint64, err error) {
	g := l.measure(b.seal())
	if err = l.reserve(g); err == nil {
		first, err = l.bus.Sequencer.Commit(b.Records)
	}
	return first, l.settle(g, err)
}

// CommitAhead is Commit that also calls placed, as soon as the batch has its numbers. A batch that is
// Counted must not follow another until that has ended. Only Commit uses the reserve of a full disk.
func (l *Ledger) CommitAhead(b *Batch, placed func(first uint64)) error {
	g := l.measure(b.seal())
	if err := l.reserve(g); err != nil {
		return l.settle(g, err)
	}
	first, stored, err := l.bus.Sequencer.Begin(b.Records)
	if err == nil {
		placed(first)
		err = <-stored
	}
	return l.settle(g, err)
}

// settle counts a commit's letters, now that they can be listed, or takes back what was reserved if it has failed.
func (l *Ledger) settle(g growth, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.enter(g, -1, 0)
	} else {
		l.enter(g, 0, +1)
	}
	return err
}

// seal makes the batch atomic, and returns the records that the ledger counts. A large batch is worth reading only once.
func (b *Batch) seal() (counted []wire.Record) {
	for rest := b.Records; len(rest) > 0; {
		r := wire.First(rest)
		if rest = rest[len(r):]; len(rest) > 0 {
			r.SetContinues()
		}
		if id := r.Type(); isCounted(id) {
			counted = append(counted, r)
		} else if b.Published != 0 && !id.System() {
			r.SetPublished(b.Published)
		}
	}
	return counted
}

func (l *Ledger) measure(counted []wire.Record) (g growth) {
	if len(counted) > 0 {
		g = growth{}
	}
	// A few at a time, since the view holds up every publisher.
	const step = 512
	for ; len(counted) > 0; counted = counted[min(step, len(counted)):] {
		l.bus.Relay.View(func(c *cache.Cache, _ uint64) {
			for _, r := range counted[:min(step, len(counted))] {
				g.count(r, c.Get(r.Key()))
			}
		})
	}
	return g
}

// reserve enters the growth in bytes, and says whether it fits.
func (l *Ledger) reserve(g growth) (err error) {
	if len(g) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enter(g, +1, 0)
	for owner, by := range g {
		own := l.usage(owner)
		err = cmp.Or(err, l.state.check(by.StateBytes, own.StateBytes, l.total.StateBytes), l.letters.check(by.LetterBytes, own.LetterBytes, l.total.LetterBytes))
	}
	return err
}

func (l *Ledger) usage(owner Owner) Usage {
	if u := l.owners[owner]; u != nil {
		return *u
	}
	return Usage{}
}

// Usage returns what a workflow has stored.
func (l *Ledger) Usage(owner Owner) Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.usage(owner)
}

// Total returns what all workflows have stored, removed ones included.
func (l *Ledger) Total() Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

// Crowded says why a workflow should take no new input for now: because of its
// run state, or its dead letters. Each is nil while there is room.
func (l *Ledger) Crowded(owner Owner) (state, letters error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.usage(owner)
	if l.state.crowded(own.StateBytes, l.total.StateBytes) {
		state = problem.New(problem.LimitReached, "it takes no input while its %s take %s", l.state.what, size(own.StateBytes)).
			Fix("wait for some to finish, or answer their signals")
	}
	if l.letters.crowded(own.LetterBytes, l.total.LetterBytes) {
		letters = problem.New(problem.LimitReached, "it takes no input while its %d dead letters take %s", own.Letters, size(own.LetterBytes)).
			Fix("%s", l.letters.mend)
	}
	return state, letters
}

// Erase removes a run that nobody will load again, in commits of a bounded size.
func (l *Ledger) Erase(s *Stored) error {
	var b Batch
	left, now := len(s.parts), time.Now().UnixNano()
	for name := range s.parts {
		b.put(s.Key, name, nil, now)
		if left--; left == 0 || b.Count == mostVoids {
			if _, err := l.Commit(&b); err != nil {
				return err
			}
			b.Reset()
		}
	}
	return nil
}
