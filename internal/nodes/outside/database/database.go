// Package database runs one SQL statement at a time on PostgreSQL, MySQL or
// SQLite, named by a JDBC URL, with JSON values in and out.
//
// Invariants:
//   - Parameters are bound, never written into the statement.
//   - A number goes through floating point only if that keeps its value, or if
//     its column is of that type.
//   - No error repeats a URL, which may hold a password.
package database

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/problem"
)

// Access is the only way by which a driver reaches the network or a file.
type Access struct {
	// Lookup gives the addresses of a host that DialAddress may be given.
	Lookup                func(ctx context.Context, host string) ([]string, error)
	DialAddress, DialHost func(ctx context.Context, network, address string) (net.Conn, error)
	// File gives the full path of a file, or refuses it.
	File func(path string) (string, error)
	// Confined says that File refuses some, so SQLite may not attach others.
	Confined bool
}

// Target is a database and who connects to it.
type Target struct{ URL, User, Password string }

// Query is a statement with a value for each of its ? marks.
type Query struct {
	SQL        string
	Parameters []expr.Value
}

// session is one connection.
type session interface {
	// run fills result. After an error the session is only good for closing.
	run(ctx context.Context, sql string, parameters []expr.Value, result *Result) error
	ping(ctx context.Context) error
	close()
}

// Pool keeps connections between queries. Any number of goroutines may use it.
type Pool struct {
	access            Access
	mostIdle, maxRows int

	mu   sync.Mutex
	idle []idleSession // the longest idle first
}

type idleSession struct {
	session
	target Target
	since  time.Time
}

// NewPool returns a pool that has connected to nothing yet. Its results have at most maxRows.
func NewPool(access Access, mostIdle, maxRows int) *Pool {
	return &Pool{access: access, mostIdle: mostIdle, maxRows: maxRows}
}

// Run runs a query in a transaction of its own. A mistake in the URL or in the
// number of parameters is a problem with the code Usage.
func (p *Pool) Run(ctx context.Context, target Target, query Query) (*Result, error) {
	place, err := parseURL(target.URL)
	if err != nil {
		return nil, err
	}
	sql, refusal := place.dialect.prepare(query.SQL, len(query.Parameters))
	if refusal != nil {
		return nil, refusal
	}
	s := p.reuse(ctx, target)
	if s == nil {
		if s, err = place.connect(ctx, target, p.access, p.maxRows); err != nil {
			return nil, err
		}
	}
	result := &Result{maxRows: p.maxRows}
	if err := s.run(ctx, sql, query.Parameters, result); err != nil {
		s.close()
		return nil, err
	}
	p.keep(idleSession{s, target, time.Now()})
	return result, nil
}

// reuse returns an idle session, or nil. One that has rested is tried first,
// since a statement that fails on a dead connection cannot safely be sent again.
func (p *Pool) reuse(ctx context.Context, target Target) session {
	const trusted, patience = time.Second, 2 * time.Second
	s, found := p.take(target)
	if !found || time.Since(s.since) < trusted {
		return s.session
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if s.ping(ctx) != nil {
		s.close()
		return nil
	}
	return s.session
}

func (p *Pool) take(target Target) (idleSession, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, s := range slices.Backward(p.idle) {
		if s.target == target {
			p.idle = slices.Delete(p.idle, i, i+1)
			return s, true
		}
	}
	return idleSession{}, false
}

func (p *Pool) keep(s idleSession) {
	p.mu.Lock()
	p.idle = append(p.idle, s)
	p.mu.Unlock()
	p.trim(p.mostIdle)
}

func (p *Pool) trim(most int) {
	p.mu.Lock()
	extra := slices.Clone(p.idle[:max(0, len(p.idle)-most)])
	p.idle = slices.Delete(p.idle, 0, len(extra))
	p.mu.Unlock()
	for _, s := range extra {
		s.close()
	}
}

// Close closes the connections. No query may be under way.
func (p *Pool) Close() error {
	p.trim(0)
	return nil
}

func misuse(mend, cause string, args ...any) *problem.Problem {
	return problem.New(problem.Usage, cause, args...).Fix("%s", mend)
}
