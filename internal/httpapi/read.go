package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

const (
	defaultPage, largestPage = 500, 1000
	// A page of the log ends early once it has this many bytes.
	pageBytes = 1 << 20
	// flushBytes is how much of a long answer is gathered before it is sent.
	flushBytes = 64 << 10
)

// listing writes messages as JSON Lines, or as the array in one JSON object.
type listing struct {
	lines bool
	count uint64
	text  []byte
}

func newListing(w http.ResponseWriter, lines bool) *listing {
	if lines {
		w.Header().Set("Content-Type", contentLines)
		return &listing{lines: true}
	}
	w.Header().Set("Content-Type", contentJSON)
	return &listing{text: []byte(`{"messages":[`)}
}

func (l *listing) add(data []byte) {
	if l.lines {
		l.text = append(append(l.text, data...), '\n')
	} else if l.count == 0 {
		l.text = append(l.text, data...)
	} else {
		l.text = append(append(l.text, ','), data...)
	}
	l.count++
}

// addLarge writes all so far to out. A page has none, since its header depends on what follows.
func (l *listing) addLarge(out io.Writer, data *large) error {
	after := ""
	if l.lines {
		after = "\n"
	} else if l.count > 0 {
		l.text = append(l.text, ',')
	}
	if l.count++; out == nil {
		page := bytes.NewBuffer(l.text)
		err := data.write(page, nil, after)
		l.text = page.Bytes()
		return err
	}
	before := l.text
	l.text = l.text[:0]
	return data.write(out, before, after)
}

func (l *listing) finish(at position) {
	if !l.lines {
		l.text = strconv.AppendUint(append(l.text, `],"sequenceNumber":`...), at.Sequence, 10)
		l.text = append(at.append(append(l.text, `,"position":"`...)), "\"}\n"...)
	}
}

func (l *listing) flush(out io.Writer) error {
	_, err := out.Write(l.text)
	l.text = l.text[:0]
	return err
}

func (a *API) snapshot(w http.ResponseWriter, r *http.Request) error {
	q := readQuery(r, "filter", "where", "asOf", "format")
	request, lines := wire.Subscribe{Filters: q.filters(), Where: q.Get("where"), Snapshot: true, AsOf: q.Has("asOf")}, q.wantsLines(r)
	request.To, _ = a.locate(r, q, "asOf", wire.Locate{Past: true})
	if q.err != nil {
		return q.err
	}
	return a.list(w, r, request, nil, lines, 0)
}

func (a *API) log(w http.ResponseWriter, r *http.Request) error {
	q := readQuery(r, "filter", "from", "to", "limit", "cursor", "format")
	request, lines, after := wire.Subscribe{Filters: q.filters()}, q.wantsLines(r), q.position("cursor", q.Get("cursor"))
	if after == nil { // a time that the cursor has passed may have been trimmed since
		request.From, _ = a.locate(r, q, "from", wire.Locate{First: true})
	}
	var timed bool
	if request.To, timed = a.locate(r, q, "to", wire.Locate{}); timed && request.To == 0 {
		request.From, after = wire.FromNow, nil // nothing is that old, and 0 would mean the latest
	}
	if after != nil && after.cached != 0 {
		q.fail("cursor", problem.New(problem.Usage, "that position lies inside a snapshot").Fix("give it to /api/bus/stream"))
	}
	var limit uint64
	if given, err := strconv.ParseInt(q.Get("limit"), 10, 64); err != nil && q.Has("limit") {
		q.fail("limit", problem.New(problem.Usage, "%.40q is not a whole number", q.Get("limit")).Fix("give 1 to %d", largestPage))
	} else if given > 0 {
		limit = min(uint64(given), largestPage)
	} else if !lines {
		limit = defaultPage
	}
	if q.err != nil {
		return q.err
	}
	return a.list(w, r, request, after, lines, limit)
}

// locate returns the sequence number for a parameter that may be a time. A failure stays in the query.
func (a *API) locate(r *http.Request, q *query, name string, request wire.Locate) (sequence uint64, timed bool) {
	m := q.moment(name)
	if m.Time.IsZero() || q.err != nil {
		return m.Sequence, false
	}
	ctx, cancel := a.untilDrained(r.Context())
	defer cancel()
	request.Time = m.Time
	sequence, q.err = a.Lineage.Locate(ctx, request)
	return sequence, true
}

// position returns nil for no text.
func (q *query) position(place, text string) *position {
	if text == "" {
		return nil
	}
	p, fault := parsePosition(text)
	if fault != nil {
		q.fail(place, fault)
	}
	return &p
}

// list answers with a subscription that ends. With a limit it sends one page; with none, everything as it is read.
func (a *API) list(w http.ResponseWriter, r *http.Request, request wire.Subscribe, after *position, lines bool, limit uint64) error {
	caller, err := callerOf(r)
	if err != nil {
		return err
	}
	ctx, cancel := a.untilDrained(r.Context())
	defer cancel()
	f, err := a.openFeed(ctx, caller, request, after)
	if err != nil {
		return err
	}
	defer f.close()
	l, out := newListing(w, lines), newPacedWriter(ctx, w)
	defer out.close()
	var last position
	take := func(name string, data []byte, big *large) error {
		if name != eventMessage {
			return nil
		}
		if limit > 0 && (l.count == limit || len(l.text) >= pageBytes) {
			w.Header().Set("X-Next-Cursor", string(last.append(nil)))
			f.at = last
			return io.EOF
		}
		if last = f.at; big != nil && limit == 0 {
			return l.addLarge(out, big)
		} else if big != nil {
			return l.addLarge(nil, big)
		}
		if l.add(data); limit == 0 && len(l.text) >= flushBytes {
			return l.flush(out)
		}
		return nil
	}
	for err == nil {
		err = f.step(ctx, take)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	l.finish(f.at)
	return l.flush(out)
}
