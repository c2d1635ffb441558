package relay

// Waking a subscriber's goroutine takes longer than writing a few messages.
// So while the load is light, Apply itself delivers to those that are asleep.
const (
	mostInlineBytes       = 8 << 10 // in one Apply
	mostInlineSubscribers = 4
)

// Outlet is a way to a subscriber that never waits. It is only called while the subscription's Next is asleep.
type Outlet interface {
	// Ready reports whether the next frames may go out with nothing before them.
	Ready() bool
	// Put takes frames, and must not keep their memory. If it could not send them all, Next soon returns.
	Put(frames []byte) (sent bool)
}

// UseOutlet lets frames pass Next by. The goroutine that calls Next calls it.
func (s *Subscription) UseOutlet(outlet Outlet) { s.outlet = outlet }

// rouse has the subscribers that an Apply of so many bytes has fed take their
// inboxes, and leaves in r.woken those that Apply should serve. It needs the lock.
func (r *Relay) rouse(bytes int) {
	light := bytes <= mostInlineBytes && len(r.woken) <= mostInlineSubscribers && !r.crowd.large()
	inline := r.woken[:0]
	for _, s := range r.woken {
		if light && s.inbox.joined {
			inline = append(inline, s)
		} else {
			s.inbox.nudge()
		}
	}
	clear(r.woken[len(inline):])
	r.woken = inline
}

// deliverInline empties the inbox into the outlet, and reports whether the subscriber can sleep on.
func (s *Subscription) deliverInline() bool {
	if !s.awake.TryLock() {
		return false
	}
	defer s.awake.Unlock()
	for s.outlet.Ready() {
		through, _ := s.takeInbox(false) // only Apply leaves a subscriber behind
		if s.delivery == nil {
			return true
		}
		s.outletStuck = !s.outlet.Put(s.delivery.gather(through))
		s.releaseDelivery()
		if s.outletStuck {
			break
		}
	}
	return false
}
