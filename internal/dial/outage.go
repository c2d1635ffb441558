package dial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Passing reports whether trying again, perhaps on another server, may help.
func Passing(err error) bool {
	p, ok := errors.AsType[*problem.Problem](err)
	return ok && (p.Code == problem.Unavailable || p.Code == problem.Storage)
}

// Said reports whether an error is a server's own word. One of the network has another underneath.
func Said(err error) bool {
	p, ok := errors.AsType[*problem.Problem](err)
	return ok && p.Err == nil
}

// MostTelling makes one error of several addresses' faults, of which some may be nil.
// What servers have said counts for more than that others do not answer.
func MostTelling(faults []error) error {
	faults = slices.DeleteFunc(slices.Clone(faults), func(err error) bool { return err == nil })
	said := slices.DeleteFunc(slices.Clone(faults), func(err error) bool { return !Said(err) })
	if len(said) == 0 {
		return faults[len(faults)-1]
	}
	// Which of them is the root cause and which only its effect cannot be told here.
	all := *problem.From(said[0], problem.Unavailable)
	for _, err := range said[1:] {
		if p := problem.From(err, problem.Unavailable); !strings.Contains(all.Cause, p.Cause) {
			all.Cause += fmt.Sprintf(" (%s: %s)", p.At, p.Cause)
		}
	}
	return &all
}

// Backoff returns how long to wait before another attempt. It stays short for as long as a takeover lasts.
func Backoff(outage time.Duration) time.Duration {
	if outage < 3*time.Second {
		return jitter(min(10*time.Millisecond+outage, 50*time.Millisecond))
	}
	return jitter(min(outage/16, 400*time.Millisecond))
}

// Outage paces one request's attempts to get a server back, and moves them from address to address.
type Outage struct {
	Servers *Servers
	// Timeout is how long it is ridden out; for ever if it is not above zero.
	Timeout time.Duration

	since time.Time
	// denials counts the servers that have said that the request's position is lost, and next is who is asked next.
	denials, next int
}

// Dial connects for the next attempt.
func (o *Outage) Dial(ctx context.Context, hello Hello) (*Conn, error) {
	if o.denials > 0 { // strictly in turn, or the quickest would be asked every time
		return o.Servers.dial(ctx, hello, o.next%len(o.Servers.addresses), o.Servers.Limits.Answer)
	}
	return o.Servers.Dial(ctx, hello)
}

// End says that a server has done its work.
func (o *Outage) End() { o.since, o.denials = time.Time{}, 0 }

// Pause waits before the next attempt, or returns why there should be none.
// The attempt failed on a connection, or with nil for want of one.
func (o *Outage) Pause(ctx context.Context, on *Conn, cause error) error {
	if !Passing(cause) {
		return cause
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	first := o.since.IsZero()
	if first {
		o.since = time.Now()
	}
	if on != nil {
		o.next = on.at + 1
		// Every new epoch ends connections, which is no reason to leave a server that was chosen for being near.
		o.Servers.failed(on, cause, !first || Said(cause) || on.abandoned.Load() != nil)
	}
	lasted := time.Since(o.since)
	if first {
		return nil
	} else if o.Timeout > 0 && lasted >= o.Timeout {
		p := *problem.From(o.Servers.explain(o.since, cause), problem.Unavailable)
		p.Cause += ", for " + o.Timeout.String()
		return &p
	}
	return sleep(ctx, Backoff(lasted))
}

// Appeals reports whether a request should be made again because a server says that its position is
// lost. That server may have been deposed, or hold less of the past than another, so each address
// gets a turn. Only a new connection counts, since a node that is out of touch accepts none.
func (o *Outage) Appeals(on *Conn, isNew bool, cause error) bool {
	if on == nil || !problem.Has(cause, problem.PositionLost) {
		return false
	}
	if isNew {
		o.denials, o.next = o.denials+1, on.at+1
	}
	o.Servers.failed(on, cause, isNew)
	if o.denials < len(o.Servers.addresses) {
		return true
	}
	o.denials = 0
	return false
}
