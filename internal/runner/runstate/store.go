package runstate

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
)

// storeGroup cannot be a workflow's, since TopicPart hashes an id that starts as it does.
const storeGroup, storeRun = "#store", "kv"

// StoreKey names the pieces that hold a session's maps.
func StoreKey(sessionID string) Key { return Key{Owner{TopicPart(sessionID), storeGroup}, storeRun} }

type space struct{ sessionID, namespace string }

type slot struct {
	space
	key string
}

// bytes is about what the slot takes in the cache with a value.
func (s slot) bytes(value []byte) int64 {
	const overhead = 160
	if value == nil {
		return 0
	}
	return int64(overhead + 2*len(s.sessionID) + (len(s.namespace)+len(s.key)+len(value))*4/3)
}

// Store is the maps of KV_STORE. Runs change it through a [Txn], one at a time,
// and the changes are committed with the run's own. So an update counts exactly
// once, and nobody sees one that a crash could take back.
type Store struct {
	turn     chan struct{} // full while a Txn has uncommitted changes
	maxBytes int64

	mu     sync.RWMutex
	spaces map[space]map[string][]byte
	bytes  int64 // changed only by whoever has the turn
	// From Save to End, landing has the changes that may be on the bus already. End closes landed.
	landing map[slot][]byte
	landed  chan struct{}
}

// LoadStore reads the store from the ledger's bus.
func LoadStore(l *Ledger) (*Store, error) {
	s := &Store{turn: make(chan struct{}, 1), maxBytes: l.state.bytes / 4, spaces: map[space]map[string][]byte{}}
	var d node.Decoder
	for _, stored := range Load(l.bus, func(k Key) bool { return k.Group == storeGroup }) {
		for _, data := range stored.parts {
			d.Read(data)
			s.set(slot{space{d.Text(), d.Text()}, d.Text()}, d.Bytes())
		}
		if err := cmp.Or(stored.err, d.Err()); err != nil {
			return nil, problem.New(problem.Corrupt, "the maps of KV_STORE cannot be read: %w", err)
		}
	}
	return s, nil
}

func (s *Store) set(at slot, value []byte) {
	values := s.spaces[at.space]
	s.bytes += at.bytes(value) - at.bytes(values[at.key])
	switch {
	case value == nil:
		if delete(values, at.key); len(values) == 0 {
			delete(s.spaces, at.space)
		}
	case values == nil:
		s.spaces[at.space] = map[string][]byte{at.key: value}
	default:
		values[at.key] = value
	}
}

// Sessions returns the ids of those that have a map, some more than once.
func (s *Store) Sessions() (ids []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for at := range s.spaces {
		ids = append(ids, at.sessionID)
	}
	return ids
}

// Erase removes a session's maps, in commits of a bounded size between which others have their turns.
func (s *Store) Erase(l *Ledger, sessionID string) error {
	for t := s.Begin(context.Background()); ; {
		s.turn <- struct{}{}
		t.hasTurn = true
		t.deleteSome(sessionID)
		var b Batch
		var err error
		if t.Save(&b); b.Count > 0 {
			_, err = l.Commit(&b)
		}
		if t.End(err == nil); err != nil || b.Count < mostVoids {
			return err
		}
	}
}

func (t *Txn) deleteSome(sessionID string) {
	for at, values := range t.store.spaces {
		if at.sessionID != sessionID {
			continue
		}
		for key := range values {
			if t.values[slot{at, key}] = nil; len(t.values) == mostVoids {
				return
			}
		}
	}
}

// Txn is the changes to the store that one committer has yet to commit. It is for one goroutine.
type Txn struct {
	ctx     context.Context
	store   *Store
	hasTurn bool
	values  map[slot][]byte
	keys    map[space]int // how many more there are
	growth  int64
	unsaved int
}

// Begin returns a Txn, which may be used for one commit after another. It waits
// for its turn no longer than ctx lasts.
func (s *Store) Begin(ctx context.Context) *Txn {
	return &Txn{ctx: ctx, store: s, values: map[slot][]byte{}, keys: map[space]int{}}
}

// HasTurn reports whether others must wait until End. Commit without delay.
func (t *Txn) HasTurn() bool { return t.hasTurn }

// UnsavedBytes is about how much Save would add.
func (t *Txn) UnsavedBytes() int { return t.unsaved }

// Save adds the changes to a batch. Make no more until End.
func (t *Txn) Save(b *Batch) {
	if s := t.store; len(t.values) > 0 {
		s.mu.Lock()
		if s.landing == nil {
			s.landing, s.landed = t.values, make(chan struct{})
		}
		s.mu.Unlock()
	}
	now := time.Now().UnixNano()
	for at, value := range t.values {
		data := node.Encoder(nil).Text(at.sessionID, at.namespace, at.key)
		name := hash(string(data))
		if data = data.Bytes(value); value == nil {
			data = nil
		}
		b.put(StoreKey(at.sessionID), name, data, now)
	}
}

// End makes the changes everyone's if they were committed, and otherwise forgets them.
func (t *Txn) End(committed bool) {
	if !t.hasTurn {
		return
	}
	s := t.store
	s.mu.Lock()
	if committed {
		for at, value := range t.values {
			s.set(at, value)
		}
	}
	if s.landing != nil {
		s.landing = nil
		close(s.landed)
	}
	s.mu.Unlock()
	clear(t.values)
	clear(t.keys)
	t.hasTurn, t.growth, t.unsaved = false, 0, 0
	<-t.store.turn
}

// Session returns one session's maps.
func (t *Txn) Session(id string) node.Store { return sessionStore{t, id} }

type sessionStore struct {
	*Txn
	sessionID string
}

func (s sessionStore) Stored(namespace, key string) []byte {
	at := slot{space{s.sessionID, namespace}, key}
	if value, changed := s.values[at]; changed {
		return value
	}
	s.store.mu.RLock()
	defer s.store.mu.RUnlock()
	// Whoever has seen that commit's outputs must not be given the value from before it.
	if _, changing := s.store.landing[at]; changing {
		landed := s.store.landed
		s.store.mu.RUnlock()
		select {
		case <-landed:
		case <-s.ctx.Done():
		}
		s.store.mu.RLock()
	}
	return s.store.spaces[at.space][key]
}

// Update fails with RunAborted if the context ends first, since that is no fault of the message.
func (s sessionStore) Update(namespace, key string, change func(old []byte, keys int) ([]byte, error)) error {
	if !s.hasTurn {
		select {
		case s.store.turn <- struct{}{}:
			s.hasTurn = true
		case <-s.ctx.Done():
			return node.RunAborted.Errorf("the run was stopped while it waited for the store")
		}
	}
	at, old := slot{space{s.sessionID, namespace}, strings.Clone(key)}, s.Stored(namespace, key)
	value, err := change(old, len(s.store.spaces[at.space])+s.keys[at.space])
	if err != nil || value == nil && old == nil {
		return err
	}
	growth := at.bytes(value) - at.bytes(old)
	if growth > 0 && s.store.bytes+s.growth+growth > s.store.maxBytes {
		return node.IllegalState.Errorf("the maps of KV_STORE would pass their %s; delete some keys", size(s.store.maxBytes))
	}
	if old == nil {
		s.keys[at.space]++
	} else if value == nil {
		s.keys[at.space]--
	}
	s.values[at], s.growth, s.unsaved = value, s.growth+growth, s.unsaved+len(key)+len(value)
	return nil
}
