package access

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Committer stores records as Ordo's own, and returns once they have been folded.
type Committer interface {
	Commit(records []byte) (first uint64, err error)
}

// Create stores a key under the Hash of its secret, and returns it with its
// defaults filled in. A repeat with the same name and hash changes nothing.
func (k *Keys) Create(by *Grant, key Key, hash string, journal Committer) (Key, error) {
	k.changing.Lock()
	defer k.changing.Unlock()
	if err := cmp.Or(by.mayChangeKeys(), CheckName(key.Name)); err != nil {
		return Key{}, err
	}
	k.mu.RLock()
	first, count, sameName, sameHash := k.open != nil, len(k.byName), k.byName[key.Name], k.byHash[hash]
	k.mu.RUnlock()
	if key.CreatedBy = by.key.Name; first && key.Role == 0 {
		key.Role = Admin
	}
	var fault *problem.Problem
	switch {
	case sameName != nil && sameName == sameHash:
		return sameName.key, nil
	case sameName != nil:
		fault = problem.New(problem.Conflict, "a key has that name").Fix("choose another, or revoke that key first")
	case sameHash != nil:
		fault = problem.New(problem.Conflict, "the key %s has that secret", sameHash.key.Name).Fix("make a new secret")
	case !hashPattern.MatchString(hash):
		fault = problem.New(problem.Usage, "its hash is not a SHA-256").Fix("give 64 hexadecimal digits in lower case")
	case first && !key.managesKeys():
		fault = problem.New(problem.Usage, "the first key must be an ADMIN with no session limit, or nobody could make a second").
			Fix("begin with `ordo keys create admin`")
	case count >= MaxKeys:
		fault = problem.New(problem.LimitReached, "the bus has %d keys", MaxKeys).Fix("revoke those that have expired or are not in use")
	default:
		fault = key.complete(time.Now())
	}
	if fault != nil {
		return Key{}, fault.In("key %.100q", key.Name)
	}
	var records []byte
	if first {
		required := map[string]int{"format": storedFormat}
		records = wire.AppendRecord(records, wire.SystemDraft(wire.TypeKey, wire.SystemApplicationName, "required", required).If(0))
	}
	records = wire.AppendRecord(records, wire.SystemDraft(wire.TypeKey, keysOwner, key.Name, stored{storedFormat, key, hash}).If(0))
	_, err := journal.Commit(wire.Atomic(records))
	return key, err
}

// Revoke ends a key, unless it is the last that can make others.
func (k *Keys) Revoke(by *Grant, name string, journal Committer) (Key, error) {
	k.changing.Lock()
	defer k.changing.Unlock()
	if err := by.mayChangeKeys(); err != nil {
		return Key{}, err
	}
	k.mu.RLock()
	g := k.byName[name]
	k.mu.RUnlock()
	if g == nil {
		return Key{}, problem.New(problem.NotFound, "no key has that name").In("key %.100q", name).Fix("`ordo keys list` shows the names")
	}
	now := time.Now()
	manages := func(key Key) bool { return key.managesKeys() && !key.Expired(now) }
	if manages(g.key) && !slices.ContainsFunc(k.List(), func(other Key) bool { return other.Name != name && manages(other) }) {
		return Key{}, problem.New(problem.Conflict, "it is the last ADMIN key, and without it nobody could make another").In("key %q", name).
			Fix("make another ADMIN key first")
	}
	_, err := journal.Commit(wire.AppendRecord(nil, wire.SystemDraft(wire.TypeKey, keysOwner, name, nil).If(g.version)))
	return g.key, err
}

// mayChangeKeys is asked under the lock, so that of two callers on a server
// without keys only one makes the first.
func (g *Grant) mayChangeKeys() error {
	if !g.key.managesKeys() {
		return problem.New(problem.Forbidden, "only an ADMIN with no session limit may change keys").Fix("use such a key")
	}
	return context.Cause(g.ctx)
}
