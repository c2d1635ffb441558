package httpapi

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Each message of a history may be a read of its own, so a page is shorter than the log's.
const defaultHistoryPage = 100

func (a *API) history(w http.ResponseWriter, r *http.Request) error {
	q := readQuery(r, "topic", "before", "limit")
	topic, before, limit := q.topic(), q.number("before"), min(cmp.Or(q.number("limit"), defaultHistoryPage), largestPage)
	if before == 0 && q.Has("before") {
		q.fail("before", problem.New(problem.Usage, "there is no message 0").Fix("leave it out to start from the latest"))
	}
	if q.err != nil {
		return q.err
	}
	ctx, cancel := a.untilDrained(r.Context())
	defer cancel()
	page, err := a.Lineage.History(ctx, access.From(ctx), topic, before, int(limit))
	if err != nil {
		return err
	}
	names := a.Bus.Names.Mirror()
	names.Refresh()
	l, decoder, now := newListing(w, false), wire.Decoder{Names: names.Names}, time.Now().UnixNano()
	for _, record := range page.Records {
		l.add(readable(a.Bus.Names, &decoder, record, message.Live, now).AppendJSON(nil))
	}
	l.text = append(l.text, ']')
	if page.More {
		l.text = strconv.AppendUint(append(l.text, `,"nextBefore":`...), page.Records[len(page.Records)-1].Sequence(), 10)
	} else if page.TrimmedThrough > 0 {
		l.text = strconv.AppendUint(append(l.text, `,"trimmedThrough":`...), page.TrimmedThrough, 10)
	}
	l.text = append(l.text, "}\n"...)
	out := newPacedWriter(ctx, w)
	defer out.close()
	return l.flush(out)
}
