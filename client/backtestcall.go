package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Backtest has the server run a workflow file, JSON or YAML, over recorded history, and compare
// what it would publish with what was published. Nothing is stored. It needs the role ADMIN.
// Differences are no error. A range that retention has passed is [ErrPositionLost]. It waits
// out an outage before it starts; a connection that is lost after that is [ErrUnavailable].
func (c *Client) Backtest(ctx context.Context, file []byte, options BacktestOptions) (BacktestSummary, error) {
	query, err := options.query()
	if err == nil {
		err = c.publisher.settledOrWait(ctx)
	}
	var address string
	if err == nil {
		// An idle connection may have died unnoticed, so the server must answer on it.
		err = c.persist(ctx, func(l *link, _ func()) (err error) {
			address = l.address
			_, err = l.askLast()
			return err
		})
	}
	if err != nil {
		return BacktestSummary{}, public(err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(errClosed) })()
	summary, err := c.backtestAt(ctx, address, query, file, &options)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return summary, public(err)
}

func (o *BacktestOptions) query() (url.Values, error) {
	if o.From != 0 && !o.FromTime.IsZero() || o.To != 0 && !o.ToTime.IsZero() {
		return nil, problem.New(problem.Usage, "an end of the range has both a number and a time").Fix("give one of them")
	}
	query := url.Values{"progress": {"true"}}
	set := func(name, value string) {
		if value != "" {
			query.Set(name, value)
		}
	}
	moment := func(sequence uint64, at time.Time) string {
		if !at.IsZero() {
			return at.UTC().Format(time.RFC3339Nano)
		} else if sequence != 0 {
			return strconv.FormatUint(min(sequence, beyondAnySequence), 10)
		}
		return ""
	}
	set("file", o.FileName)
	set("mocksFile", o.MocksName)
	set("workflowId", o.WorkflowID)
	set("from", moment(o.From, o.FromTime))
	set("to", moment(o.To, o.ToTime))
	set("ignore", strings.Join(o.Ignore, ","))
	if o.OnDifference == nil {
		set("limit", "0")
	} else if o.Limit != 0 {
		set("limit", strconv.FormatUint(min(o.Limit, math.MaxInt64), 10))
	}
	return query, nil
}

// beyondAnySequence is still short of what the server would take for a time.
const beyondAnySequence = 1 << 59

func (c *Client) backtestAt(ctx context.Context, address string, query url.Values, file []byte, o *BacktestOptions) (summary BacktestSummary, _ error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField(wire.BacktestWorkflowPart, string(file)) // a buffer takes anything
	if o.Mocks != nil {
		_ = form.WriteField(wire.BacktestMocksPart, string(o.Mocks))
	}
	_ = form.Close()
	target := url.URL{Scheme: "http", Host: address, Path: wire.BacktestPath, RawQuery: query.Encode()}
	if c.options.TLS != nil {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), &body)
	if err != nil {
		return summary, problem.From(err, problem.Usage)
	}
	request.Header.Set("Content-Type", form.FormDataContentType())
	if c.options.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.options.Key)
	}
	// Used bare, so that no proxy or redirect is handed the key.
	transport := &http.Transport{DialContext: dialWatched, TLSClientConfig: c.options.TLS.Clone(), DisableKeepAlives: true}
	answer, err := transport.RoundTrip(request)
	if err != nil {
		return summary, backtestCutOff(address, err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return summary, backtestRefusal(address, answer)
	}
	return readBacktest(address, json.NewDecoder(answer.Body), o)
}

func readBacktest(address string, lines *json.Decoder, o *BacktestOptions) (BacktestSummary, error) {
	for {
		var line struct {
			BacktestDifference
			wire.BacktestLine[BacktestProgress, BacktestSummary]
		}
		switch err := lines.Decode(&line); {
		case err != nil:
			return BacktestSummary{}, backtestCutOff(address, err)
		case line.Problem != nil:
			return BacktestSummary{}, line.Problem
		case line.Summary != nil:
			return *line.Summary, nil
		case line.Progress != nil && o.OnProgress != nil:
			o.OnProgress(*line.Progress)
		case line.Change != "" && o.OnDifference != nil:
			if err := o.OnDifference(line.BacktestDifference); err != nil {
				return BacktestSummary{}, handlerError{err}
			}
		}
	}
}

func backtestCutOff(address string, err error) error {
	return problem.New(problem.Unavailable, "the connection was lost before the backtest's end (%w)", err).In("%s", address).Fix("run it again")
}

// backtestRefusal wraps all the problems of an invalid file in one.
func backtestRefusal(address string, answer *http.Response) error {
	const mostBytes = 16 << 20
	var failure struct{ Problems problem.List }
	_ = json.NewDecoder(io.LimitReader(answer.Body, mostBytes)).Decode(&failure) // the status says enough without it
	switch all := failure.Problems; {
	case len(all) == 0 || all[0] == nil:
		return dial.RefusalIn(answer).In("%s", address)
	case len(all) == 1:
		return all[0]
	default:
		return problem.New(all[0].Code, "%w", all)
	}
}

// watchedConn gives up on a server that falls silent, since a backtest reports its progress all the while.
type watchedConn struct{ net.Conn }

func dialWatched(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	return watchedConn{conn}, err
}

func (c watchedConn) Read(p []byte) (int, error) {
	const longestSilence = 2 * time.Minute                // a file may take one to send
	_ = c.SetReadDeadline(time.Now().Add(longestSilence)) // the read fails too
	return c.Conn.Read(p)
}
