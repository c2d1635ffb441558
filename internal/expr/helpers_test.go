package expr

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

// scopeOf returns a scope that shows a message given in its JSON form.
func scopeOf(t testing.TB, messageJSON string) *Scope {
	t.Helper()
	var m message.Message
	if err := json.Unmarshal([]byte(messageJSON), &m); err != nil {
		t.Fatal(err)
	}
	s := &Scope{}
	s.SetMessage(&m)
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func evaluate(s *Scope, source string) (Value, error) {
	program, err := Compile(source)
	if err != nil {
		return Value{}, err
	}
	return program.Eval(s)
}

// expectValues checks each expression against the exact JSON that it should give.
func expectValues(t *testing.T, s *Scope, cases map[string]string) {
	t.Helper()
	for source, want := range cases {
		if got, err := evaluate(s, source); err != nil || got.String() != want {
			t.Errorf("%s = %v, %v; want %s", source, got, err, want)
		}
	}
}

// expectErrors checks that each expression fails with this kind, and with this text in its error.
func expectErrors(t *testing.T, s *Scope, kind ErrorKind, cases map[string]string) {
	t.Helper()
	for source, want := range cases {
		_, err := evaluate(s, source)
		expectError(t, source, err, kind, want)
	}
}

func expectError(t *testing.T, source string, err error, kind ErrorKind, want string) {
	t.Helper()
	p, ok := errors.AsType[*problem.Problem](err)
	if !ok || KindOf(err) != kind || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80s: got %v (kind %d), want kind %d with %q", source, err, KindOf(err), kind, want)
	} else if p.Code != problem.InvalidTopic && (p.At == "" || p.Mend == "") {
		t.Errorf("%.80s: %v lacks a place or a mend", source, err)
	}
}
