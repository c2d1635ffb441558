package dial

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/idle"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Limits are how long a server is waited for.
type Limits struct {
	// Answer bounds a handshake, and a question about a server's health.
	Answer time.Duration
	// A server speaks every second. After Doubt without a word it is compared
	// with the other addresses, and after Silence it is gone whatever they say.
	Doubt, Silence time.Duration
	// Grace is how much sooner than the others a doubted server is asked.
	Grace time.Duration
}

// UsualLimits make a silent server cost under two seconds where there is another.
func UsualLimits() Limits {
	return Limits{Answer: 3 * time.Second, Doubt: 1250 * time.Millisecond, Silence: 10 * time.Second, Grace: 500 * time.Millisecond}
}

// Servers is the addresses of one bus, and what has been learnt of them. It is
// safe for any number of goroutines.
type Servers struct {
	// Limits may be changed only while nothing else uses the Servers.
	Limits Limits

	life      context.Context
	addresses []string
	asking    Hello

	mu        sync.Mutex
	preferred int
	// era rises when connections that lie idle may have stopped being good.
	era    uint64
	latest struct {
		at    int
		epoch uint64
	}
	dialed    uint64
	faults    []fault
	inquiries []*inquiry
	// Servers have been turning requests down from one of these times to the other.
	firstRefusal, lastRefusal time.Time
}

type fault struct {
	err  error
	when time.Time
}

// NewServers returns Servers that are asked about their health as someone, until life ends.
func NewServers(life context.Context, addresses []string, asking Hello) *Servers {
	asking.SharedMemory, asking.Idle = false, idle.Park // a question a second needs neither
	return &Servers{
		Limits: UsualLimits(), life: life, addresses: slices.Clone(addresses), asking: asking,
		faults: make([]fault, len(addresses)), inquiries: make([]*inquiry, len(addresses)),
	}
}

// Several reports whether there is anywhere else to go.
func (s *Servers) Several() bool { return len(s.addresses) > 1 }

// First connects to the first server that answers, starting with the one at an
// index, and returns that server's index. The connection never moves over.
func First(ctx context.Context, addresses []string, from int, hello Hello) (c *Conn, at int, err error) {
	limits := UsualLimits()
	return Race[*Conn]{
		Count: len(addresses), From: from, HeadStart: Stagger, Discard: discard,
		Try: func(ctx context.Context, at int) (*Conn, error) { return one(ctx, addresses[at], hello, &limits) },
	}.Run(ctx)
}

func discard(c *Conn) { c.Close() }

// Dial connects to the first server that answers, starting with the one that last did well.
func (s *Servers) Dial(ctx context.Context, hello Hello) (*Conn, error) {
	s.mu.Lock()
	from, headStart := s.preferred, Stagger
	if s.refusing() {
		headStart = HeadStartAfter(time.Since(s.firstRefusal))
	}
	s.mu.Unlock()
	return s.dial(ctx, hello, from, headStart)
}

func (s *Servers) dial(ctx context.Context, hello Hello, from int, headStart time.Duration) (*Conn, error) {
	c, at, err := Race[*Conn]{
		Count: len(s.addresses), From: from, HeadStart: headStart, Discard: discard,
		Try: func(ctx context.Context, at int) (*Conn, error) {
			c, err := one(ctx, s.addresses[at], hello, &s.Limits)
			return c, s.note(ctx, at, err)
		},
	}.Run(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.preferred == from {
		s.preferred = at
	}
	if s.latest.at != at || s.latest.epoch != c.Epoch {
		s.latest.at, s.latest.epoch = at, c.Epoch
		s.era++
	}
	s.dialed++
	c.servers, c.at, c.era, c.Serial = s, at, s.era, s.dialed
	return c, nil
}

// HeadStartAfter returns an address's head start once servers have been turning a
// request down for a while. It grows, or one that is quick to do so would always beat a good one that is far away.
func HeadStartAfter(refusing time.Duration) time.Duration { return max(Stagger, refusing/4) }

func (s *Servers) refusing() bool { return time.Since(s.lastRefusal) < 2*s.Limits.Answer }

// note keeps an address's fault, unless it only comes of ctx ending, and returns it.
func (s *Servers) note(ctx context.Context, at int, err error) error {
	if Passing(err) && ctx.Err() == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults[at] = fault{err, time.Now()}
	}
	return err
}

// Blame has the next connection start at another address, if that may help against an error on this one.
func (c *Conn) Blame(err error) {
	if c.servers != nil && Passing(err) {
		c.servers.failed(c, err, true)
	}
}

func (s *Servers) failed(c *Conn, err error, moveOn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if p := problem.From(err, problem.Unavailable); p.At == "" {
		err = p.In("%s", c.Address)
	}
	if s.era++; Passing(err) {
		s.faults[c.at] = fault{err, now}
	}
	if !moveOn {
		return
	}
	if !s.refusing() {
		s.firstRefusal = now
	}
	if s.lastRefusal = now; s.preferred == c.at {
		s.preferred = (c.at + 1) % len(s.addresses)
	}
}

// Outdated reports whether a connection that has lain idle is better not used:
// since it was made another has failed, or has been made to another server or epoch.
func (c *Conn) Outdated() bool {
	c.servers.mu.Lock()
	defer c.servers.mu.Unlock()
	return c.era != c.servers.era
}

// explain returns the most telling of the faults since a time, or else the last one.
func (s *Servers) explain(since time.Time, last error) error {
	if !s.Several() {
		return last
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var faults []error
	for _, f := range s.faults {
		if !f.when.Before(since) {
			faults = append(faults, f.err)
		}
	}
	if len(faults) == 0 {
		return last
	}
	return MostTelling(faults)
}

// abandon closes the socket without a word, which a mute server would not take, and has reads and writes say why.
func (c *Conn) abandon(why error) {
	c.abandoned.CompareAndSwap(nil, &why)
	beneathTLS(c.Conn).Close()
}
