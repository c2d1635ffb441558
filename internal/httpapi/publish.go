package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"time"

	"github.com/ordo-bus/ordo/internal/hops"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/traceid"
	"github.com/ordo-bus/ordo/internal/transport"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// outgoing is a message as a publisher writes it. It takes all that a reader
// gets, so that a message can be sent back; what the server sets is ignored.
type outgoing struct {
	message.Envelope
	Topic  string
	Header struct {
		message.Header
		TopicSource, TopicGroup, TopicID string
	}
	SourceNodeID, SourcePort, WorkflowID string
	wire.TraceHeaders
	MessageHistory []string
	Inputs         []uint64
	Payload        json.RawMessage
	PayloadBase64  []byte
	IfSequence     *uint64
	ServerEdits    *bool // true unless given
}

func (a *API) publish(w http.ResponseWriter, r *http.Request) error {
	read := readMessages
	if r.URL.RawQuery != "" {
		read = readPayload
	}
	return a.withBody(a.bodies.json, w, r, func(body []byte) error {
		messages, err := read(r, body)
		if err != nil {
			return err
		}
		return a.store(w, r, body, messages)
	})
}

// readMessages reads a body of one message, or an array of them.
func readMessages(_ *http.Request, body []byte) (messages []*outgoing, _ error) {
	body, err := checkJSON(body)
	if err != nil {
		return nil, err
	}
	decoder := strictDecoder(body)
	if body[0] == '[' {
		_, _ = decoder.Token() // the text has been checked
	}
	for decoder.More() {
		m := new(outgoing)
		var fault *problem.Problem
		if err := decoder.Decode(m); err != nil {
			fault = explainJSON(err)
		} else if m.Topic == "" { // found here, so that a body of {},{},... cannot swell in memory
			fault = errNoTopic
		}
		if messages = append(messages, m); fault != nil {
			return nil, fault.In("%s", placeOf(len(messages)-1, len(messages)+one(decoder.More())))
		}
	}
	if messages == nil {
		return nil, problem.New(problem.Usage, "the batch is empty").In("body").Fix("give it a message")
	}
	return messages, nil
}

var errNoTopic = problem.New(problem.InvalidTopic, "the message has no topic").Fix(`give it "topic": "Type/source/group/id"`)

func placeOf(index, count int) string {
	if count == 1 {
		return "body"
	}
	return fmt.Sprintf("body[%d]", index)
}

// readPayload reads a body that is only the payload; the rest is in the query.
func readPayload(r *http.Request, body []byte) (_ []*outgoing, err error) {
	q := readQuery(r, "topic", "cacheMode", "editable", "serverEdits", "cause", "ifSequence")
	m := outgoing{Topic: q.Get("topic")}
	m.Header.Editable, m.Header.CauseSequenceNumber = q.flag("editable"), q.number("cause")
	if q.Has("ifSequence") {
		m.IfSequence = new(q.number("ifSequence"))
	}
	if q.Has("serverEdits") {
		m.ServerEdits = new(q.flag("serverEdits"))
	}
	if err := m.Header.CacheMode.UnmarshalText([]byte(q.Get("cacheMode"))); err != nil && q.Has("cacheMode") {
		q.fail("cacheMode", problem.From(err, problem.Usage))
	}
	if m.Topic == "" {
		q.fail("query", errNoTopic.Fix("add topic=Type/source/group/id, or put everything in the body"))
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "application/octet-stream" {
		m.PayloadBase64 = append([]byte{}, body...)
	} else if m.Payload, err = checkJSON(body); err != nil {
		q.fail("body", problem.From(err, problem.Usage).Fix("send JSON, or bytes with Content-Type: application/octet-stream"))
	}
	return []*outgoing{&m}, q.err
}

// store commits messages as one atomic batch, and answers the request.
func (a *API) store(w http.ResponseWriter, r *http.Request, body []byte, messages []*outgoing) error {
	caller, err := callerOf(r)
	if err != nil {
		return err
	}
	once, err := idempotencyOf(r, caller.Application, body)
	if err != nil {
		return err
	}
	stored, replayed, err := once.do(a.Bus.Relay, uint64(len(messages)), func(memory *wire.Draft) (uint64, error) {
		return a.commit(caller, messages, memory, callersTrace(r))
	})
	if err != nil {
		return err
	}
	if a.activity.notePublisher(caller.Application); replayed {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	return writeJSON(w, http.StatusOK, stored)
}

// commit stores messages, and after them the memory of their request unless that is nil.
func (a *API) commit(caller transport.Caller, messages []*outgoing, memory *wire.Draft, trace traceid.Context) (first uint64, _ error) {
	drafts := make([]wire.Draft, len(messages))
	now := time.Now().UnixNano()
	// All are checked before any type is registered, which is for ever.
	for i := range messages {
		if fault := messages[i].draft(&drafts[i], caller, now); fault != nil {
			return 0, fault.In("%s", placeOf(i, len(messages)))
		}
		*drafts[i].Rest = trace.Adopt(*drafts[i].Rest)
	}
	// Voids go last, since a value in the batch may register the type that they are of.
	for _, voids := range []bool{false, true} {
		for i := range drafts {
			if drafts[i].Header.Voided != voids {
				continue
			}
			if err := a.encode(caller, &drafts[i]); err != nil {
				return 0, problem.From(err, problem.Internal).In("%s", placeOf(i, len(messages)))
			}
		}
	}
	var records []byte
	for i := range drafts {
		records = wire.AppendRecord(records, &drafts[i])
	}
	if memory != nil {
		records = wire.AppendRecord(records, memory)
	}
	return a.Transport.Commit(caller, wire.Atomic(records))
}

// draft fills in all of d but its type and payload, which wait in d.Rest.
func (m *outgoing) draft(d *wire.Draft, caller transport.Caller, now int64) *problem.Problem {
	topic, err := message.ParseTopic(m.Topic)
	given := m.Payload != nil || m.PayloadBase64 != nil
	switch {
	case err != nil:
		return problem.From(err, problem.InvalidTopic)
	case topic.Reserved():
		return problem.New(problem.Forbidden, "types that start with ordo. are Ordo's own").Fix("choose another name")
	case !caller.Grant.MayPublish(topic):
		return problem.New(problem.Forbidden, "the key %s may not publish to %s", caller.Grant.Key().Name, topic).Fix("use a key that may")
	case m.Payload != nil && m.PayloadBase64 != nil:
		return problem.New(problem.InvalidMessage, "the message has both payload and payloadBase64").Fix("keep one")
	case !given && !m.Header.Voided:
		return problem.New(problem.InvalidMessage, "the message has no payload").Fix("give it payload or payloadBase64")
	}
	payload := message.Bytes(m.PayloadBase64)
	if m.Payload != nil {
		payload = message.JSON(m.Payload)
	}
	d.Header, d.ServerEdits = m.Header.Header, m.ServerEdits == nil || *m.ServerEdits
	d.Header.Topic, d.Header.PublicationNanoTime = topic, cmp.Or(d.Header.PublicationNanoTime, now)
	rest := message.New(topic, payload).WithTraceParent(m.TraceParent, m.TraceState)
	m.TraceID = cmp.Or(m.TraceID, rest.Envelope().TraceID)
	d.Rest = new(rest.WithEnvelope(m.Envelope).WithInputs(m.Inputs...).
		WithRoute(hops.New[message.Route](m.WorkflowID, m.SourceNodeID, m.SourcePort, m.MessageHistory)))
	if m.IfSequence != nil {
		d.If(*m.IfSequence)
	}
	return nil
}

func (a *API) encode(caller transport.Caller, d *wire.Draft) (err error) {
	payload, schema := d.Rest.Payload(), wire.SchemaBytes
	emptyVoid := d.Header.Voided && payload.Size() == 0
	if emptyVoid {
		schema = wire.SchemaVoid
	} else if payload.IsJSON() {
		schema = wire.SchemaJSON
	}
	if d.Type, err = a.Transport.TypeID(caller, d.Header.Topic.Type, schema); err != nil || emptyVoid {
		return err
	}
	d.Payload, err = a.Bus.Names.FromJSON(d.Type, payload)
	return err
}

func (a *API) void(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Topic      string
		IfSequence *uint64
		Cause      uint64
		Filters    []string
	}
	if err := cmp.Or(readQuery(r).err, a.readJSON(w, r, &request)); err != nil {
		return err
	}
	switch matching := len(request.Filters) > 0; {
	case matching == (request.Topic != ""), matching && (request.IfSequence != nil || request.Cause != 0):
		return problem.New(problem.Usage, "a void names one topic, or else only filters").In("body").Fix(`send {"topic": "T/s/g/id"} or {"filters": ["T/s"]}`)
	case len(request.Filters) > wire.MaxFilters:
		return problem.New(problem.Usage, "there are %d filters", len(request.Filters)).In("body").Fix("give up to %d", wire.MaxFilters)
	case matching:
		return a.call(w, r, wire.CallVoidMatching, wire.VoidMatching{Filters: request.Filters, TraceHeaders: callersTraceHeaders(r)})
	}
	m := outgoing{Topic: request.Topic, IfSequence: request.IfSequence}
	m.Header.Voided, m.Header.CauseSequenceNumber = true, request.Cause
	body, _ := json.Marshal(request) // it holds only strings and numbers
	return a.store(w, r, body, []*outgoing{&m})
}

// call answers a request with one of the protocol's calls.
func (a *API) call(w http.ResponseWriter, r *http.Request, method string, request any) error {
	if r.Header.Get(headerIdempotencyKey) != "" {
		return problem.New(problem.Usage, "only a publish, or the void of one topic, takes it").In(headerIdempotencyKey).
			Fix("leave it out; an edit is safe to repeat if it has an id")
	}
	caller, err := callerOf(r)
	if err != nil {
		return err
	}
	in, err := message.Marshal(request)
	if err != nil {
		return err
	}
	out, err := a.Transport.Call(r.Context(), caller, method, in.Bytes())
	if err != nil && errors.Is(err, context.Cause(r.Context())) {
		// An edit that is open outlasts the wait for its answer, and its asker's key.
		return problem.New(problem.OutcomeUnknown, "the change may yet take effect: %s", problem.From(err, problem.Unavailable).Cause).Fix("read the topic before sending it again")
	} else if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, json.RawMessage(out))
}
