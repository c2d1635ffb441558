package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/moment"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// query reads a request's parameters. The first fault stays in err, so a caller reads all it wants and then looks once.
type query struct {
	url.Values
	err error
}

// readQuery refuses parameters but the known ones: a misspelt filter or condition must not pass as none.
func readQuery(r *http.Request, known ...string) *query {
	q := looseQuery(r)
	for name, given := range q.Values {
		if !slices.Contains(known, name) {
			mend := cmp.Or(strings.Join(known, ", "), "none")
			q.fail("query", problem.New(problem.Usage, "the parameter %.40q is unknown", name).Fix("this route takes %s", mend))
		} else if len(given) > 1 && name != "filter" {
			q.fail(name, problem.New(problem.Usage, "it is given %d times", len(given)).Fix("give it once"))
		}
	}
	return q
}

// looseQuery is readQuery for routes whose clients may send parameters that Ordo has no use for.
func looseQuery(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q := &query{Values: values}
	if err != nil {
		q.fail("query", problem.New(problem.Usage, "it cannot be read: %w", err).Fix("percent-encode each value"))
	}
	return q
}

func (q *query) fail(place string, p *problem.Problem) {
	if q.err == nil {
		q.err = p.In("%s", place)
	}
}

// flag is true for a name alone, too.
func (q *query) flag(name string) bool {
	if q.Get(name) == "" {
		return q.Has(name)
	}
	value, err := strconv.ParseBool(q.Get(name))
	if err != nil {
		q.fail(name, problem.New(problem.Usage, "it is %.40q", q.Get(name)).Fix("write true or false"))
	}
	return value
}

func (q *query) number(name string) uint64 {
	value, err := strconv.ParseUint(q.Get(name), 10, 63)
	if err != nil && q.Has(name) {
		q.fail(name, problem.New(problem.Usage, "%.40q is not a whole number from 0 up", q.Get(name)).Fix("write only its digits"))
	}
	return value
}

// integer may be negative.
func (q *query) integer(name string, absent int) int {
	if q.Get(name) == "" {
		return absent
	}
	value, err := strconv.Atoi(q.Get(name))
	if err != nil {
		q.fail(name, problem.New(problem.Usage, "%.40q is not a whole number", q.Get(name)).Fix("write only its digits"))
	}
	return value
}

func (q *query) limit(usual int) int {
	const most = 1000
	if limit := q.integer("limit", usual); limit >= 1 {
		return min(limit, most)
	}
	return usual
}

// moment reads a sequence number or a time, which is in UTC unless it has an offset.
func (q *query) moment(name string) moment.Moment {
	text, now := q.Get(name), time.Now().UTC()
	m, fault := moment.Parse(text, now)
	if space := strings.LastIndex(text, " "); fault != nil && space >= 0 {
		// The + of an offset arrives as a space unless it was percent-encoded.
		if plus, stillBad := moment.Parse(text[:space]+"+"+text[space+1:], now); stillBad == nil {
			return plus
		}
	}
	if fault != nil && q.Has(name) {
		q.fail(name, fault)
	}
	return m
}

// filters is * if none is given.
func (q *query) filters() []message.Filter {
	texts := q.Values["filter"]
	if len(texts) > wire.MaxFilters {
		q.fail("filter", problem.New(problem.Usage, "it is given %d times", len(texts)).Fix("give up to %d", wire.MaxFilters))
		return nil
	}
	filters := make([]message.Filter, max(1, len(texts)))
	for i, text := range texts {
		var err error
		if filters[i], err = message.ParseFilter(text); err != nil {
			q.fail("filter", problem.From(err, problem.InvalidTopic))
		}
	}
	return filters
}

// wantsLines reports whether the answer is to be JSON Lines.
func (q *query) wantsLines(r *http.Request) bool {
	format := q.Get("format")
	if format != "" && format != "json" && format != "jsonl" {
		q.fail("format", problem.New(problem.Usage, "it is %.40q", format).Fix("write json or jsonl"))
	}
	return format == "jsonl" || format == "" && strings.Contains(r.Header.Get("Accept"), contentLines)
}

func (q *query) topic() message.Topic {
	topic, err := message.ParseTopic(q.Get("topic"))
	if !q.Has("topic") {
		q.fail("topic", problem.New(problem.Usage, "it is missing").Fix("give it in the query, as Type/source/group/id"))
	} else if err != nil {
		q.fail("topic", problem.From(err, problem.InvalidTopic))
	}
	return topic
}

func (q *query) instant(name string) (at time.Time) {
	if text := q.Get(name); text != "" {
		var err error
		// A + that was not encoded arrives as a space.
		if at, err = time.Parse(time.RFC3339Nano, strings.ReplaceAll(text, " ", "+")); err != nil {
			q.fail(name, problem.New(problem.Usage, "%.40q is not a time", text).Fix("write it as 2030-01-31T09:00:00Z"))
		}
	}
	return at
}

// choices is a set of words in lower case, or nil for any word.
type choices map[string]bool

// choices reads a list with commas between.
func (q *query) choices(name string) (set choices) {
	if list := q.Get(name); list != "" {
		set = choices{}
		for item := range strings.SplitSeq(strings.ToLower(list), ",") {
			set[strings.TrimSpace(item)] = true
		}
	}
	return set
}

func (c choices) has(word string) bool { return c == nil || c[strings.ToLower(word)] }

// workflow reads the two ids that name one.
func (q *query) workflow() (sessionID, workflowID string) {
	if sessionID, workflowID = q.Get("sessionId"), q.Get("workflowId"); sessionID == "" || workflowID == "" {
		q.fail("query", problem.New(problem.Usage, "it names no workflow").Fix("give sessionId and workflowId"))
	}
	return sessionID, workflowID
}
