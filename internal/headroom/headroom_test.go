package headroom

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func awaitPercent(t *testing.T, want func(uint64) bool) {
	t.Helper()
	now := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); runtime.GC() {
		if metrics.Read(now); want(now[0].Value.Uint64()) {
			return
		}
	}
	t.Fatalf("GOGC stays at %d", now[0].Value.Uint64())
}

func TestPlainBytesGetLessRoomThanPointers(t *testing.T) {
	t.Setenv("GOGC", "")
	Limit()
	plain := make([]byte, 256<<20)
	awaitPercent(t, func(percent uint64) bool { return percent >= 25 && percent <= 35 })
	runtime.KeepAlive(plain)
	pointers := make([]*byte, 8<<20)
	awaitPercent(t, func(percent uint64) bool { return percent == 100 })
	runtime.KeepAlive(pointers)
}
