package joint

import (
	"container/list"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"
)

func someBytes() ([]byte, error) { return make([]byte, 64), nil }

func TestAValueIsMadeOnceAndAFailureIsNotKept(t *testing.T) {
	var table Table[int, []byte]
	var tries, failures atomic.Int32
	var values [8]*[]byte
	var callers sync.WaitGroup
	for i := range values {
		callers.Go(func() {
			var err error
			values[i], err = table.Get(1, func() ([]byte, error) {
				if tries.Add(1) == 1 {
					return nil, io.EOF
				}
				return someBytes()
			})
			if errors.Is(err, io.EOF) {
				failures.Add(1)
			}
		})
	}
	if callers.Wait(); tries.Load() != 2 || failures.Load() != 1 {
		t.Errorf("there were %d tries, and %d callers failed", tries.Load(), failures.Load())
	}
	runtime.KeepAlive(&values)
}

func TestMakingOneValueHoldsUpNoOther(t *testing.T) {
	var table Table[int, []byte]
	_, _ = table.Get(1, func() ([]byte, error) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			_, _ = table.Get(2, someBytes)
		}()
		select {
		case <-done:
		case <-time.After(time.Minute):
			t.Error("the second key waits for the first")
		}
		return someBytes()
	})
}

// A replay makes values without a pause, so also while the collector is at work.
func TestWhatNobodyKeepsIsFreedWhileOthersAreMade(t *testing.T) {
	var table Table[int, []byte]
	ballast := list.New() // it makes each collection last
	for range 100_000 {
		ballast.PushBack(nil)
	}
	first, _ := table.Get(0, someBytes)
	dropped := weak.Make(&(*first)[0])
	for key, round := 1, 0; dropped.Value() != nil; round++ {
		if round == 5 {
			t.Fatal("the value outlives every collection")
		}
		var collected atomic.Bool
		go func() {
			runtime.GC()
			collected.Store(true)
		}()
		for ; !collected.Load(); key++ {
			_, _ = table.Get(key, someBytes)
			runtime.Gosched()
		}
	}
	runtime.KeepAlive(ballast)
	for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
		table.mu.Lock()
		left := len(table.cells)
		table.mu.Unlock()
		if left == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%d keys stay", left)
		}
	}
}
