package settings_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
)

// FuzzSettings holds that a server can use whatever Resolve lets through, and that a refusal has its place.
func FuzzSettings(f *testing.F) {
	for i, key := range settings.Keys {
		f.Add(uint8(i), key.Default, "", "")
	}
	f.Add(uint8(0), "spin", "ORDO_ENGINE_CONCURRENCY_GROUPS=db=4,mail=1", "cache: {ttl: 1.5d, max-bytes: 2 GB}\nplugins.allowed-hosts: ['*.a.test', 10.0.0.0/8]")
	f.Add(uint8(0), "park", "ORDO_TRACING_OTLP_HEADERS=a=b%2C", `{"tracing": {"otlp-endpoint": "http://a.test:1/", "sample-ratio": 0.5}, "cluster.advertise": "a.test:1"}`)
	path := filepath.Join(f.TempDir(), "ordo.yaml")
	f.Fuzz(func(t *testing.T, index uint8, value, variable, file string) {
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		key := settings.Keys[int(index)%len(settings.Keys)]
		resolved, err := settings.Resolve(settings.Sources{Set: []string{key.Name + "=" + value}, Environment: []string{variable}, ConfigFile: path})
		if err != nil {
			if p := problem.From(err, problem.Internal); p.Code == problem.Internal || p.At == "" {
				t.Fatalf("a refusal lacks its code or place: %+v", p)
			}
			return
		}
		s, err := settings.Parse(resolved.Values)
		if err != nil {
			t.Fatalf("%v passed Resolve: %v", resolved.Values, err)
		}
		if min(s.CacheTTL, s.JournalMaxAge, s.ShutdownTimeout, s.Cluster.Lease) <= 0 || s.MaxPayloadBytes < 0 ||
			min(s.MaxBodyBytes, s.MaxMessageBytes, s.CacheMaxBytes, s.JournalMaxBytes, int64(s.MaxConnections), int64(s.MaxSubscriptions)) <= 0 {
			t.Fatalf("%v gave a limit out of range: %+v", resolved.Values, s)
		}
	})
}
