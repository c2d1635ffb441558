package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natsjournal"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// A standby that has heard nothing for this many leases sends its subscribers elsewhere.
const leasesToLetGo = 3

// standby is a node while it follows the stream.
type standby struct {
	*Node
	host          Host
	store         *bus.Store
	reader        *natsjournal.Reader
	serving, full bool

	checkAt    time.Time
	nextClaim  time.Time
	unready    time.Time         // since when it has not been current
	complaints map[string]string // the last cause that was logged, by message
}

// standBy follows the stream until this node has claimed it.
func (n *Node) standBy(ctx context.Context, store *bus.Store, host Host) (*natsjournal.Writer, error) {
	s := &standby{Node: n, host: host, store: store, reader: n.copier.journal.Read(n.copier.bus, store.Journal.Tip()), unready: time.Now(), complaints: map[string]string{}}
	defer s.reader.Close()
	s.declare(false)
	defer s.pause()
	for ctx.Err() == nil {
		if err := s.follow(ctx); err != nil {
			return nil, err
		}
		if writer, err := s.claim(ctx); writer != nil || err != nil {
			return writer, err
		}
		if err := s.serveIfCurrent(); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func (s *standby) declare(serving bool) {
	s.serving = serving
	s.duty.Store(&duty{store: s.store, reader: s.reader, serving: serving, full: s.full})
}

func (s *standby) pause() {
	if s.serving {
		s.declare(false)
		s.host.Pause()
	}
}

func (s *standby) follow(ctx context.Context) error {
	draft, err := s.reader.Next(ctx)
	if s.store.RetainAfter(s.reader.Base()); err != nil || draft == nil {
		return errors.Join(err, s.store.Journal.Err())
	}
	if beginsEpoch(draft) {
		s.pause()
	}
	for {
		if err := s.store.Take(draft); !errors.Is(err, disk.ErrFull) {
			return err
		}
		for s.pause(); !s.hasRoom(); {
			if !pause(ctx, retryPause) {
				return ctx.Err()
			}
		}
	}
}

func (s *standby) hasRoom() bool {
	if full := !s.store.Journal.HasRoom(); full != s.full {
		s.full = full
		s.declare(s.serving)
	}
	return !s.full
}

// beginsEpoch need look at one record, since a sequencer stores nothing before or beside its epoch's.
func beginsEpoch(d *journal.Draft) bool {
	return len(d.Records()) > 0 && wire.First(d.Records()).Type() == wire.TypeEpoch
}

func (s *standby) claim(ctx context.Context) (*natsjournal.Writer, error) {
	end, vacant := s.reader.Vacant()
	switch {
	case vacant && end.Move() == natsjournal.Out:
		return nil, s.options.conflict("the bus has moved to a single server").Fix("use that server, or move the bus back with `ordo cluster import`")
	case !s.hasRoom() || !vacant || end.Move() != 0 || time.Now().Before(s.nextClaim):
		return nil, nil
	}
	writer, err := s.copier.journal.Claim(ctx, end, natsjournal.Term{Base: func() uint64 { return s.store.Journal.Base().Sequence }})
	if s.nextClaim = time.Now().Add(s.options.Lease / 10); err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	} else if problem.Has(err, problem.Unavailable) {
		s.complain("cannot take over", err)
	} else if !errors.Is(err, natsjournal.ErrOutrun) {
		return writer, err
	}
	return nil, nil
}

func (s *standby) serveIfCurrent() error {
	lease := s.options.Lease
	if s.reader.Current() != nil {
		if s.unready.IsZero() {
			s.unready = time.Now()
		} else if time.Since(s.unready) > lease {
			s.complain("this node is not ready", s.Unready())
		}
		if s.reader.Silence() > leasesToLetGo*lease {
			s.pause()
		}
		select {
		case <-s.served:
			return nil
		default:
			return s.copier.journal.Denied()
		}
	}
	if !s.unready.IsZero() {
		s.unready = time.Time{}
		clear(s.complaints)
	}
	if s.serving {
		s.checkAddress()
		return nil
	} else if head, _ := s.store.Relay.Head(); head.Epoch == 0 {
		return nil
	}
	if err := s.host.StandBy(); err != nil {
		return err
	}
	s.declare(true)
	s.checkAt = time.Now().Add(leasesToLetGo * lease)
	s.options.Logger.Info("standing by", "active", s.store.Relay.ActiveNode(), "sequenceNumber", s.store.Journal.Tip().Sequence)
	s.hasServed()
	return nil
}

// checkAddress looks once an epoch, when one that this node's last process began would have ended.
func (s *standby) checkAddress() {
	if s.checkAt.IsZero() || time.Now().Before(s.checkAt) {
		return
	}
	if s.checkAt = (time.Time{}); s.store.Relay.ActiveNode() == s.options.Advertise {
		s.options.Logger.Error("the active node has this node's address, so nothing can be passed to it; give each its own cluster.advertise", "address", s.options.Advertise)
	}
}

func (s *standby) complain(what string, why error) {
	if cause := forOperator(why); cause != s.complaints[what] {
		s.complaints[what] = cause
		s.options.Logger.Warn(what, "cause", cause)
	}
}

// forOperator leaves out a mend that is meant for clients.
func forOperator(why error) string {
	if p := problem.From(why, problem.Internal); strings.HasPrefix(p.Mend, "try again") {
		return p.Cause
	}
	return why.Error()
}
