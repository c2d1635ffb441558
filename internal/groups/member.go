package groups

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// A member is sent about this long's worth of work at a time, which bounds how
// much is repeated if it dies and how long a new member waits for its share.
const (
	portionTime = 50 * time.Millisecond
	mostPortion = 8192
	frameBytes  = 256 << 10
)

// Member is one worker's stream. One goroutine calls Next and Close; any may call Handled.
type Member struct {
	groups  *Groups
	group   *group
	name    string
	filters []message.Filter

	// These are guarded by the groups' lock.
	interrupt context.CancelFunc // ends the present wait for messages
	sent      uint64             // the stream is complete through here, for the lanes held
	firstSent uint64             // the first message that is not acknowledged, or 0

	subscription *relay.Subscription
	reading      [Lanes]bool   // the lanes that it was opened for
	after        [Lanes]uint64 // and where each then stood
	frames       [][]byte      // bodies of KindLive that are not yet sent in full
	records      []byte        // what is left of the first
	portion      int
	sentAt       time.Time
	sentCount    int
	greeted      bool
	out          []byte
}

// InSnapshot is false: a group has none.
func (m *Member) InSnapshot() bool { return false }

// Handled acknowledges everything that was sent, up to a sequence number.
func (m *Member) Handled(through uint64) {
	m.groups.mu.Lock()
	defer m.groups.mu.Unlock()
	m.acknowledge(min(through, m.sent))
}

func (m *Member) acknowledge(through uint64) {
	g := m.group
	for lane, owner := range g.owners {
		if owner == m && m.reading[lane] {
			g.Positions[lane] = max(g.Positions[lane], through)
		}
	}
	if m.firstSent != 0 && through >= m.firstSent {
		g.worked = true
	}
}

// Next returns live frames. Calling it acknowledges those before.
func (m *Member) Next(ctx context.Context) ([]byte, error) {
	if took := time.Since(m.sentAt); m.sentCount > 0 && took > 2*portionTime {
		m.portion = max(1, int(time.Duration(m.sentCount)*portionTime/took))
	} else if m.sentCount == m.portion && took < portionTime/2 {
		m.portion = min(2*m.portion, mostPortion)
	}
	for {
		turn, err := m.takeTurn(ctx)
		if err != nil {
			return nil, err
		}
		if len(m.frames) == 0 {
			err = m.read(turn)
		}
		if err == nil {
			return m.nextPortion(), nil
		}
		if ctx.Err() != nil || turn.Err() == nil {
			return nil, err
		}
	}
}

// takeTurn gives up lanes beyond the member's share and takes free ones up to
// it. The context that it returns ends when the shares may have changed again.
func (m *Member) takeTurn(ctx context.Context) (turn context.Context, _ error) {
	g := m.group
	m.groups.mu.Lock()
	m.acknowledge(m.sent)
	if m.firstSent = 0; m.interrupt != nil {
		m.interrupt()
	}
	var held [Lanes]bool
	count, share, freed := 0, g.share(m), false
	for _, owner := range []*Member{m, nil} {
		for lane := range Lanes {
			if g.owners[lane] != owner || held[lane] {
				continue
			}
			if count < share {
				g.owners[lane], held[lane], count = m, true, count+1
			} else if owner == m {
				g.owners[lane], freed = nil, true
			}
		}
	}
	if freed {
		g.stir()
	}
	turn, m.interrupt = context.WithCancel(ctx)
	reopen := held != m.reading || m.subscription == nil
	request := wire.Subscribe{Filters: m.filters, From: wire.FromNow, Follow: true}
	if reopen {
		m.reading, m.after, m.sent = held, g.Positions, 0
		for lane := range Lanes {
			if held[lane] {
				request.From = min(request.From, g.Positions[lane]+1)
			}
		}
	}
	m.groups.mu.Unlock()
	if !reopen {
		return turn, nil
	}
	m.closeSubscription()
	subscription, err := m.groups.bus.Relay.Subscribe(ctx, m.name, &request)
	m.subscription = subscription
	if err == nil && !m.greeted {
		// The first frame says only that the member has joined.
		m.greeted = true
		greeting, start := wire.BeginLive(nil, 0)
		m.frames = [][]byte{wire.EndLive(greeting, start, 0)[wire.FrameHeaderSize:]}
	}
	return turn, err
}

func (m *Member) read(ctx context.Context) error {
	frames, err := m.subscription.Next(ctx)
	for _, body := range wire.Frames(frames) {
		m.frames = append(m.frames, body)
	}
	return err
}

// nextPortion moves the member's own records out of the frames that were read.
func (m *Member) nextPortion() []byte {
	var through, first uint64
	out := m.out[:0]
	if cap(out) > 4*frameBytes {
		out = nil
	}
	m.sentCount = 0
	room := func() bool { return m.sentCount < m.portion && len(out) < frameBytes }
	for len(m.frames) > 0 && room() {
		relayNanoTime, frameThrough, records, _ := wire.ReadLive(m.frames[0]) // this process made it
		if m.records == nil {
			m.records = records
		}
		var start int
		for out, start = wire.BeginLive(out, relayNanoTime); len(m.records) > 0 && room(); {
			r := wire.First(m.records)
			m.records, through = m.records[len(r):], r.Sequence()
			if lane := laneOf(r); m.reading[lane] && through > m.after[lane] && r.Type() != wire.TypeEviction {
				out, m.sentCount = append(out, r...), m.sentCount+1
				first = cmp.Or(first, through)
			}
		}
		if len(m.records) == 0 {
			m.frames, m.records, through = m.frames[1:], nil, frameThrough
		}
		out = wire.EndLive(out, start, through)
		if len(out) == start+wire.FrameHeaderSize+wire.LiveHeaderSize && len(m.frames) > 0 && room() {
			out = out[:start]
		}
	}
	m.groups.mu.Lock()
	defer m.groups.mu.Unlock()
	m.sent, m.firstSent, m.sentAt, m.out = through, first, time.Now(), out
	return out
}

// Busy reports whether the last frames held work, which must be handled before the next call of Next.
func (m *Member) Busy() bool { return m.sentCount > 0 }

func (m *Member) closeSubscription() {
	if m.subscription != nil {
		m.subscription.Close()
	}
	m.subscription, m.frames, m.records = nil, nil, nil
}

// Close leaves the group. What was not acknowledged goes to other members.
func (m *Member) Close() {
	m.closeSubscription()
	g := m.group
	m.groups.mu.Lock()
	defer m.groups.mu.Unlock()
	if m.interrupt != nil {
		m.interrupt()
	}
	for lane, owner := range g.owners {
		if owner == m {
			g.owners[lane] = nil
		}
	}
	g.members = slices.DeleteFunc(g.members, func(other *Member) bool { return other == m })
	g.stir()
}
