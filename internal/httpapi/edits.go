package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
)

// longestEdit is the most that an edit may be told to wait for its answer.
const longestEdit = 5 * time.Minute

func (a *API) edit(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		ID, Topic string
		Version   uint64
		Patch     json.RawMessage
		TimeoutMs uint64
	}
	if err := cmp.Or(readQuery(r).err, a.readJSON(w, r, &request)); err != nil {
		return err
	}
	if request.Patch == nil {
		return problem.New(problem.Usage, "the edit has no patch").In("body").Fix(`give it a JSON merge patch, such as "patch": {"limit": 5}`)
	}
	if most := uint64(longestEdit.Milliseconds()); request.TimeoutMs > most {
		return problem.New(problem.Usage, "timeoutMs is %d", request.TimeoutMs).In("body").Fix("give at most %d", most)
	}
	return a.call(w, r, wire.CallEdit, wire.EditRequest{
		ID: request.ID, Topic: request.Topic, Version: request.Version, Patch: request.Patch,
		TimeoutMs: int64(request.TimeoutMs), TraceHeaders: callersTraceHeaders(r),
	})
}

func (a *API) offerEdits(w http.ResponseWriter, r *http.Request) error {
	// This GET takes edits away from others, and any page can send one with no Origin for the gate to see.
	site := r.Header.Get(headerFetchSite)
	foreign := (site == "cross-site" || site == "same-site") && !fromListedSite(r, a.Settings.AllowedHosts)
	if foreign && !a.Bus.Relay.Keys.Any() && r.Header.Get("Upgrade") == "" {
		return errForeignOrigin
	}
	return a.serveStream(w, r, readQuery(r, "application", "batch"), func(_ context.Context, caller transport.Caller) (eventSource, error) {
		return offers{a.Transport, caller}, nil
	})
}

// offers is the edits of one application's values. Those that it has sent are offered again when its context ends.
type offers struct {
	transport *transport.Server
	caller    transport.Caller
}

func (offers) close() {}

func (o offers) pump(ctx context.Context, out sink) error {
	for name, data := eventHeartbeat, []byte("{}"); ; {
		if err := cmp.Or(out.send(name, nil, data), out.flush()); err != nil {
			return err
		}
		text, err := o.transport.Call(ctx, o.caller, wire.CallNextEdit, nil) // it waits for up to a second
		var offer struct{ SequenceNumber uint64 }
		if err = cmp.Or(context.Cause(o.caller.Grant.Context()), context.Cause(ctx), err, json.Unmarshal(text, &offer)); err != nil {
			return err
		}
		if name, data = eventEdit, text; offer.SequenceNumber == 0 {
			name, data = eventHeartbeat, []byte("{}")
		}
	}
}

func (a *API) answerEdit(w http.ResponseWriter, r *http.Request) error {
	var answer struct {
		ID, Reason string
		Accept     *bool
		Payload    json.RawMessage
	}
	if err := cmp.Or(readQuery(r).err, a.readJSON(w, r, &answer)); err != nil {
		return err
	}
	if answer.Accept == nil || *answer.Accept != (answer.Payload != nil) {
		return problem.New(problem.Usage, "an answer accepts with a payload, or rejects with none").In("body").
			Fix(`send {"id": ..., "accept": true, "payload": ...} or {"id": ..., "accept": false, "reason": ...}`)
	}
	return a.call(w, r, wire.CallAnswerEdit, wire.EditAnswer{ID: answer.ID, Accept: *answer.Accept, Payload: answer.Payload, JSON: true, Reason: answer.Reason})
}
