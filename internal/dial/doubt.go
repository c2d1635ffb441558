package dial

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	inquireEvery = time.Second
	// An inquiry keeps its connection this long, so that a bus with a message now and then costs no handshakes.
	inquiryLingers = 30 * time.Second
)

var (
	errBetterElsewhere = errors.New("the server is silent or cut off, and another is not")
	errEpochOver       = errors.New("the server has begun another epoch")
	errTooFar          = problem.New(problem.Unavailable, "the relay finds no server within %d relays", MostRelays)
)

// inquiry finds out whether to leave one address, for all the connections to it that are in doubt.
type inquiry struct {
	doubted map[*Conn]int // guarded by the Servers' lock
	wake    chan struct{}
}

// Doubt ends the connection if, before settled is called, its server turns out
// to be mute or cut off from the bus while another is in touch. A server that
// is only slow over a request answers the question, and so is never left.
func (c *Conn) Doubt() (settled func()) {
	s := c.servers
	if s == nil || !s.Several() {
		return func() {}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.inquiries[c.at]
	if in == nil {
		in = &inquiry{doubted: map[*Conn]int{}, wake: make(chan struct{}, 1)}
		s.inquiries[c.at] = in
		go s.inquire(c.at, in)
	}
	in.doubted[c]++
	select {
	case in.wake <- struct{}{}:
	default:
	}
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if in.doubted[c]--; in.doubted[c] == 0 {
			delete(in.doubted, c)
		}
	})
}

func (s *Servers) inquire(at int, in *inquiry) {
	own := &Asker{servers: s, at: at}
	defer own.Close()
	for s.awaitDoubt(at, in) {
		epoch, best, err := s.compare(own)
		if err == nil {
			s.judge(at, in, best, epoch)
		}
		// After a move, those that fall into doubt a moment later should follow at once.
		if err != nil || best == at {
			_ = sleep(s.life, inquireEvery) // awaitDoubt sees the end too
		} else {
			_ = sleep(s.life, againEvery)
		}
	}
}

// awaitDoubt reports whether a connection is in doubt. If not, the inquiry is over.
func (s *Servers) awaitDoubt(at int, in *inquiry) bool {
	for over := false; s.life.Err() == nil; {
		s.mu.Lock()
		doubted := len(in.doubted) > 0
		if over && !doubted {
			s.inquiries[at] = nil
		}
		if s.mu.Unlock(); doubted || over {
			return doubted
		}
		select {
		case <-in.wake:
		case <-s.life.Done():
		case <-time.After(inquiryLingers):
			over = true
		}
	}
	return false
}

// compare returns the first address to show that it is in touch, and its epoch. The doubted one is asked first.
func (s *Servers) compare(own *Asker) (epoch uint64, best int, _ error) {
	return Race[uint64]{Count: len(s.addresses), From: own.at, HeadStart: s.Limits.Grace, Try: func(race context.Context, at int) (uint64, error) {
		ctx, cancel := context.WithTimeout(race, s.Limits.Answer)
		defer cancel()
		asker := own
		if at != own.at {
			asker = &Asker{servers: s, at: at}
			defer asker.Close()
		}
		head, err := asker.Head(ctx)
		switch {
		case err == nil && head.Relays >= MostRelays:
			return 0, errTooFar
		case err == nil:
			return asker.conn.Epoch, nil
		case at == own.at && !Passing(err):
			return 0, err // such as a limit on connections: it is alive, and no more can be learnt
		}
		return 0, problem.New(problem.Unavailable, "%w", err)
	}}.Run(s.life)
}

func (s *Servers) judge(at int, in *inquiry, best int, epoch uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range in.doubted {
		if best != at {
			s.preferred = best
			s.era++
			c.abandon(errBetterElsewhere)
		} else if c.Epoch != epoch {
			c.abandon(errEpochOver)
		}
	}
}
