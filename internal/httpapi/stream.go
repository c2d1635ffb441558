package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/ordo-bus/ordo/internal/relay"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
)

func (a *API) stream(w http.ResponseWriter, r *http.Request) error {
	q := readQuery(r, "filter", "where", "conflate", "from", "after", "application", "batch")
	request, after := a.readStreamRequest(r, q)
	return a.serveStream(w, r, q, func(ctx context.Context, caller transport.Caller) (eventSource, error) {
		return a.openFeed(ctx, caller, request, after)
	})
}

func (a *API) readStreamRequest(r *http.Request, q *query) (_ wire.Subscribe, after *position) {
	request := wire.Subscribe{Filters: q.filters(), Where: q.Get("where"), Conflate: q.flag("conflate"), Snapshot: !q.Has("from"), Follow: true}
	// A browser reconnects to the same URL, so the header is the newer of the two.
	after = cmp.Or(q.position("Last-Event-ID", r.Header.Get("Last-Event-ID")), q.position("after", q.Get("after")))
	if request.From = wire.FromNow; after == nil && q.Get("from") != "now" {
		request.From, _ = a.locate(r, q, "from", wire.Locate{First: true, Past: true})
	}
	return request, after
}

func (f *feed) pump(ctx context.Context, out sink) error {
	var id []byte
	var lastSent time.Time
	sent, inSnapshot := false, f.request.Snapshot || f.resumed
	emit := func(name string, data []byte, big *large) error {
		if name == eventHeartbeat && time.Since(lastSent) < relay.Heartbeat/2 {
			return nil
		}
		if sent, id = true, id[:0]; f.at.Sequence > 0 {
			id = f.at.append(id)
		}
		inSnapshot = inSnapshot && name != eventSnapshot
		if big != nil {
			return out.sendLarge(name, id, big)
		}
		return out.send(name, id, data)
	}
	for {
		out.wait(!inSnapshot) // a snapshot holds on to memory of the cache's
		if err := f.step(ctx, emit); err != nil {
			return err
		}
		if err := out.flush(); err != nil {
			return err
		}
		if sent {
			sent, lastSent = false, time.Now()
		}
	}
}
