package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/lineage"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// cursorLayout is a position, the last step, and the base.
const cursorLayout = "%d.%d.%d.%d.%d"

func (a *API) lineageRoutes() (routes []Route) {
	routes = []Route{{Method: http.MethodGet, Path: "/api/bus/history", Role: access.Viewer, Kind: Messages, Handle: a.history}}
	for _, question := range []wire.Question{wire.Why, wire.Effects, wire.Trace} {
		routes = append(routes, Route{
			Method: http.MethodGet, Path: "/api/bus/" + string(question), Role: access.Viewer, Kind: Messages,
			Handle: func(w http.ResponseWriter, r *http.Request) error { return a.answerInquiry(w, r, question) },
		})
	}
	return routes
}

func readInquiry(r *http.Request, question wire.Question) (wire.Inquiry, error) {
	subject, known := "sequenceNumber", []string{"causesOnly", "limit", "cursor"}
	if question == wire.Trace {
		subject, known = "traceId", known[1:]
	}
	q := readQuery(r, append([]string{subject}, known...)...)
	if !q.Has(subject) {
		q.fail(subject, problem.New(problem.Usage, "it is missing").Fix("give it in the query"))
	}
	inquiry := wire.Inquiry{
		Question: question, Sequence: q.number("sequenceNumber"), TraceID: q.Get("traceId"), CausesOnly: q.flag("causesOnly"),
		Limit: int(min(cmp.Or(q.number("limit"), defaultPage), lineage.MostSteps)),
	}
	if text, at := q.Get("cursor"), &inquiry.At; text != "" {
		_, err := fmt.Sscanf(text, cursorLayout+"\n", &at.Bus, &at.Epoch, &at.Sequence, &inquiry.After, &inquiry.Base)
		if err != nil || inquiry.After == 0 || inquiry.After > at.Sequence {
			q.fail("cursor", problem.New(problem.Usage, "%.100q is not a cursor", text).Fix("give that of the last page, whole"))
		}
	}
	return inquiry, q.err
}

func (a *API) answerInquiry(w http.ResponseWriter, r *http.Request, question wire.Question) error {
	inquiry, err := readInquiry(r, question)
	if err != nil {
		return err
	}
	ctx, cancel := a.untilDrained(r.Context())
	defer cancel()
	page, err := a.Lineage.Ask(ctx, access.From(ctx), inquiry)
	if err != nil {
		return err
	}
	names := a.Bus.Names.Mirror()
	names.Refresh()
	decoder, now := wire.Decoder{Names: names.Names}, time.Now().UnixNano()
	text := []byte(`{"steps":[`)
	for i := range page.Steps {
		step, err := json.Marshal(&page.Steps[i])
		if err != nil {
			return err
		}
		if text = append(text, step...); page.Steps[i].Record != nil {
			// Spliced in, so that encoding/json leaves the payload as it is.
			m := readable(a.Bus.Names, &decoder, page.Steps[i].Record, message.Live, now)
			text = append(m.AppendJSON(append(text[:len(text)-1], `,"message":`...)), '}')
		}
		if i+1 < len(page.Steps) {
			text = append(text, ',')
		}
	}
	end := struct {
		SequenceNumber uint64 `json:"sequenceNumber"`
		Cursor         string `json:"cursor,omitempty"`
	}{SequenceNumber: page.Through.Sequence}
	if page.More {
		end.Cursor = fmt.Sprintf(cursorLayout, page.Through.Bus, page.Through.Epoch, page.Through.Sequence, page.Steps[len(page.Steps)-1].Sequence, page.Base)
		w.Header().Set("X-Next-Cursor", end.Cursor)
	}
	rest, err := json.Marshal(end)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentJSON)
	out := newPacedWriter(ctx, w)
	defer out.close()
	_, err = out.Write(append(append(append(text, "],"...), rest[1:]...), '\n'))
	return err
}
