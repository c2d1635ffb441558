// Package access decides who may do what.
//
// Keys is a fold over the journal's ordo.key messages, which hold hashes and
// never secrets. Invariants:
//   - Until the first key is made, everyone is ADMIN. From then on a key is
//     needed for ever, whatever is revoked or expires.
//   - A grant's context ends before its key's revocation is acknowledged.
package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// A key's topic is ordo.key/keys/-/NAME, and revoking voids it. The first key
// comes with ordo.key/ordo/-/required, which stays.
const (
	keysOwner    = "keys"
	storedFormat = 1
)

type stored struct {
	Format int `json:"format"`
	Key
	SHA256 string `json:"sha256"`
}

var (
	errNoKey    = problem.New(problem.Forbidden, "this server asks for a key").Fix("give one with --key or ORDO_KEY, or in the header Authorization: Bearer KEY")
	errWrongKey = problem.New(problem.Forbidden, "the key is wrong, or was revoked").Fix("check it, or have an ADMIN make another")
)

// Keys is safe for any number of goroutines.
type Keys struct {
	changing sync.Mutex // held across a commit, so that what was checked still holds

	mu     sync.RWMutex
	open   *Grant // everyone's, until there is a key
	byName map[string]*Grant
	byHash map[string]*Grant
}

// NewKeys returns the keys of a bus that has none.
func NewKeys() *Keys {
	return &Keys{open: Owner(), byName: map[string]*Grant{}, byHash: map[string]*Grant{}}
}

// Fold takes in a stored message of an ordo. type.
func (k *Keys) Fold(r wire.Record) error {
	if r.Type() != wire.TypeKey {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.open != nil {
		k.open.end(errNoKey)
		k.open = nil
	}
	topic := r.Topic("")
	if topic.Source != keysOwner {
		return nil
	}
	if old := k.byName[topic.ID]; old != nil {
		if old.version == r.Sequence() && !r.Voided() { // a relay is loading the cache again
			return nil
		}
		delete(k.byName, topic.ID)
		delete(k.byHash, old.hash)
		old.end(problem.New(problem.Forbidden, "the key %s was revoked", old.key.Name).Fix("have an ADMIN make another"))
	}
	if r.Voided() {
		return nil
	}
	g, err := readGrant(r)
	if err == nil {
		k.byName[g.key.Name], k.byHash[g.hash] = g, g
	}
	return err
}

func readGrant(r wire.Record) (*Grant, error) {
	s, err := wire.ReadFormat[stored](r, storedFormat)
	if err != nil {
		return nil, err
	}
	g := &Grant{key: s.Key, hash: s.SHA256, version: r.Sequence()}
	if err := g.readFilters(&s.Key); err != nil {
		return nil, fmt.Errorf("the key in message %d cannot be read: %w", r.Sequence(), err)
	}
	ctx, revoke := context.WithCancelCause(context.Background())
	g.ctx, g.end = ctx, revoke
	if !s.Expires.IsZero() {
		expiring, stopTimer := context.WithDeadlineCause(ctx, s.Expires, expiry(&s.Key))
		g.ctx, g.end = expiring, func(cause error) { revoke(cause); stopTimer() }
	}
	return g, nil
}

func expiry(key *Key) error {
	return problem.New(problem.Forbidden, "the key %s expired at %s", key.Name, key.Expires.Format(time.RFC3339)).Fix("have an ADMIN make another")
}

// Any reports whether a key has ever been made, and so whether one is needed.
func (k *Keys) Any() bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.open == nil
}

// Check returns a secret's grant. With no keys it ignores the secret, and
// returns an ADMIN grant that ends when the first key is made.
func (k *Keys) Check(secret string) (*Grant, error) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	if k.open != nil {
		return k.open, nil
	}
	if secret == "" {
		return nil, errNoKey
	}
	g := k.byHash[Hash(secret)] // the time that this takes tells of the hash, which is no help in finding a secret
	if g == nil {
		return nil, errWrongKey
	}
	if g.key.Expired(time.Now()) { // the context's timer stands still while the machine sleeps
		g.end(expiry(&g.key))
		return nil, expiry(&g.key)
	}
	return g, nil
}

// List returns the keys that have not been revoked, by name.
func (k *Keys) List() []Key {
	k.mu.RLock()
	defer k.mu.RUnlock()
	keys := make([]Key, 0, len(k.byName))
	for _, g := range k.byName {
		keys = append(keys, g.key)
	}
	slices.SortFunc(keys, func(a, b Key) int { return cmp.Compare(a.Name, b.Name) })
	return keys
}
