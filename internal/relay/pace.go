package relay

import (
	"context"
	"time"
)

// Each delivery costs a system call at both ends, however little it holds. So
// when very many subscribers are all being fed, each waits a little between
// small deliveries, and the machine's time goes to messages. With only a few,
// or for one that gets a message now and then, nothing waits.
const (
	crowdWindow      = 250 * time.Millisecond
	crowdThreshold   = 32 // subscribers fed within one window
	pausePerMember   = 100 * time.Microsecond
	mostPause        = 200 * time.Millisecond
	largeEnoughBytes = stepBytes // more is waiting, so no pause
)

// crowd counts the subscribers that are being fed. The relay's lock guards it.
type crowd struct {
	window       int64
	now, earlier int // in this window and the one before
}

func (c *crowd) size() int   { return max(c.now, c.earlier) }
func (c *crowd) large() bool { return c.size() > crowdThreshold }

// pace is one subscriber's part in that.
type pace struct {
	window    int64 // the last in which it was counted
	notBefore time.Time
	timer     *time.Timer
}

// took notes a delivery. It needs the relay's lock.
func (p *pace) took(c *crowd, bytes int) {
	now := time.Now()
	if window := now.UnixNano() / int64(crowdWindow); window == c.window+1 {
		*c = crowd{window: window, earlier: c.now}
	} else if window != c.window {
		*c = crowd{window: window}
	}
	if p.window != c.window {
		p.window = c.window
		c.now++
	}
	if c.large() && bytes < largeEnoughBytes {
		p.notBefore = now.Add(min(time.Duration(c.size())*pausePerMember, mostPause))
	}
}

func (p *pace) wait(ctx context.Context) {
	if p.notBefore.IsZero() {
		return
	}
	pause := time.Until(p.notBefore)
	if p.notBefore = (time.Time{}); p.timer == nil {
		p.timer = time.NewTimer(pause)
	} else {
		p.timer.Reset(pause)
	}
	select {
	case <-p.timer.C:
	case <-ctx.Done():
	}
}
