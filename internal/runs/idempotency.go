package runs

import (
	"context"
	"sync"
	"time"
)

const (
	keyLife = 10 * time.Minute
	// Keys take the slots in turn, so past this many the oldest is forgotten early.
	keySlots = 40_000
	keyBytes = keySlots * 300
)

// startKey is a used idempotency key, and the payload of its record.
type startKey struct {
	Format      int       `json:"format"`
	Name        string    `json:"key"` // a hash, with the session and workflow
	ExecutionID string    `json:"executionId"`
	At          time.Time `json:"at"`

	slot    uint64
	pending chan struct{} // nil once its start has been decided
}

type keys struct {
	mu     sync.Mutex
	byName map[string]*startKey
	bySlot map[uint64]*startKey
	next   uint64
}

// put needs the lock.
func (k *keys) put(key *startKey) {
	if old := k.bySlot[key.slot]; old != nil && k.byName[old.Name] == old {
		delete(k.byName, old.Name)
	}
	k.byName[key.Name], k.bySlot[key.slot], k.next = key, key, (key.slot+1)%keySlots
}

// claim returns the key's earlier use, or else a new one that the caller must settle.
func (k *keys) claim(ctx context.Context, name, id string) (_ *startKey, repeat bool, _ error) {
	for {
		k.mu.Lock()
		key := k.byName[name]
		if repeat = key != nil && time.Since(key.At) < keyLife; !repeat {
			key = &startKey{format, name, id, time.Now().UTC(), k.next, make(chan struct{})}
			k.put(key)
		}
		pending := key.pending
		if k.mu.Unlock(); !repeat || pending == nil {
			return key, repeat, nil
		}
		select {
		case <-pending:
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

func (k *keys) settle(key *startKey, started bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	close(key.pending)
	if key.pending = nil; !started && k.byName[key.Name] == key {
		delete(k.byName, key.Name)
	}
}
