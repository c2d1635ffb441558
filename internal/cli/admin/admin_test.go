package admin

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/problem"
)

func call(t *testing.T, timeout time.Duration, handler http.HandlerFunc) (result string, err error) {
	mock := httptest.NewServer(handler)
	defer mock.Close()
	caller := New(client.Options{Servers: []string{mock.Listener.Addr().String()}, Key: "k", Timeout: timeout})
	err = caller.Call(t.Context(), Request{Method: http.MethodPost, Path: "/x", Body: []byte(`"body"`)}, &result)
	return result, err
}

func TestACallRidesOutARestart(t *testing.T) {
	var calls atomic.Int32
	got, err := call(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		switch n := calls.Add(1); {
		case r.Header.Get("Authorization") != "Bearer k":
			w.WriteHeader(http.StatusUnauthorized)
		case n == 1:
			panic(http.ErrAbortHandler)
		case n == 2:
			http.Error(w, `{"problems":[{"code":"unavailable","cause":"shutting down"}]}`, http.StatusServiceUnavailable)
		case n == 3:
			http.Error(w, `{"problems":[{"code":"outcome-unknown","cause":"no quorum"}]}`, http.StatusServiceUnavailable)
		default:
			_, _ = io.Copy(w, r.Body)
		}
	})
	if got != "body" || err != nil || calls.Load() != 4 {
		t.Errorf("got %q, %v after %d calls", got, err, calls.Load())
	}
}

func TestAnOutageThatLastsKeepsItsCauseAndMend(t *testing.T) {
	_, err := call(t, time.Second, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"problems":[{"code":"unavailable","cause":"the relay has lost its upstream","mend":"check that"}]}`, http.StatusServiceUnavailable)
	})
	if !problem.Has(err, problem.Unavailable) || !strings.Contains(err.Error(), ": the relay has lost its upstream, for 1s; check that, or raise --timeout") {
		t.Errorf("got %v", err)
	}
}

func TestAnOutageThatLastsDoesNotHideAnEarlierDoubt(t *testing.T) {
	var calls atomic.Int32
	_, err := call(t, 3*time.Second, func(w http.ResponseWriter, _ *http.Request) {
		code := problem.Unavailable
		if calls.Add(1) == 1 {
			code = problem.OutcomeUnknown
		}
		http.Error(w, `{"problems":[{"code":"`+string(code)+`","cause":"no quorum"}]}`, http.StatusServiceUnavailable)
	})
	if !problem.Has(err, problem.OutcomeUnknown) || !strings.Contains(err.Error(), "may have taken effect: no quorum") {
		t.Errorf("got %v", err)
	}
}

func TestAnswersThatAreNoResult(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   problem.Code
	}{
		{http.StatusOK, "<html>", problem.Protocol},
		{http.StatusNotFound, `{"problems":[null]}`, problem.Protocol},
		{http.StatusForbidden, "", problem.Forbidden},
		{http.StatusBadRequest, `{"problems":[{"code":"invalid-workflow","cause":"x"}]}`, problem.InvalidWorkflow},
		{http.StatusBadGateway, "", problem.Unavailable},
	} {
		timeout := time.Minute
		if c.want == problem.Unavailable {
			timeout = 50 * time.Millisecond
		}
		_, err := call(t, timeout, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) })
		if !problem.Has(err, c.want) {
			t.Errorf("for %d %s got %v, want %s", c.status, c.body, err, c.want)
		}
	}
}

func TestTLSIsCheckedAndAMismatchIsNoOutage(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `"ok"`) })
	secure, plain := httptest.NewUnstartedServer(handler), httptest.NewServer(handler)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	defer plain.Close()
	trusting := secure.Client().Transport.(*http.Transport).TLSClientConfig
	for _, c := range []struct {
		server *httptest.Server
		config *tls.Config
		says   string
	}{{secure, trusting, "ok"}, {secure, &tls.Config{}, "certificate signed by unknown authority); use a name that it holds, and give its authority with --tls-ca"}, {plain, trusting, "does not speak TLS"}} {
		var got string
		caller := New(client.Options{Servers: []string{c.server.Listener.Addr().String()}, TLS: c.config, Timeout: time.Minute})
		if err := caller.Call(t.Context(), Request{Method: http.MethodGet, Path: "/x"}, &got); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.says) {
			t.Errorf("got %q, want %q", got, c.says)
		}
	}
}
