// Package joint lets goroutines that need the same large value at the same time hold one copy of it.
package joint

import (
	"runtime"
	"sync"
	"weak"
)

// Table remembers each value for as long as anyone keeps the pointer to it. Its zero value is ready.
type Table[K comparable, V any] struct {
	mu    sync.Mutex
	cells map[K]weak.Pointer[cell[V]]
}

type cell[V any] struct {
	mu    sync.Mutex
	made  bool
	value V
}

// Get returns a key's value, which nobody may change. If there is none it calls create,
// and only those who want the same key wait for that.
func (t *Table[K, V]) Get(key K, create func() (V, error)) (*V, error) {
	c := t.cell(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.made {
		value, err := create()
		if err != nil {
			return nil, err
		}
		c.value, c.made = value, true
	}
	return &c.value, nil
}

func (t *Table[K, V]) cell(key K) *cell[V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.cells[key].Value(); c != nil {
		return c
	}
	if t.cells == nil {
		t.cells = map[K]weak.Pointer[cell[V]]{}
	}
	c := new(cell[V])
	t.cells[key] = weak.Make(c)
	// A search for dead cells would not do: following a weak pointer during a collection keeps its value alive.
	runtime.AddCleanup(c, func(dead weak.Pointer[cell[V]]) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.cells[key] == dead {
			delete(t.cells, key)
		}
	}, t.cells[key])
	return c
}
