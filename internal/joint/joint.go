// Package joint lets goroutines that need the same large value at the same time hold one copy of it.
package joint

import (
	"maps"
	"sync"
	"weak"
)

// Table remembers each value for as long as anyone keeps the pointer to it. Its zero value is ready.
type Table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]weak.Pointer[V]
}

// Get returns a key's value, which nobody may change. If there is none it calls create, for one caller at a time.
func (t *Table[K, V]) Get(key K, create func() (V, error)) (*V, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if value := t.values[key].Value(); value != nil {
		return value, nil
	}
	value, err := create()
	if err != nil {
		return nil, err
	}
	if t.values == nil {
		t.values = map[K]weak.Pointer[V]{}
	}
	maps.DeleteFunc(t.values, func(_ K, p weak.Pointer[V]) bool { return p.Value() == nil })
	t.values[key] = weak.Make(&value)
	return &value, nil
}
