package settings_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/settings"
)

func TestValuesAsPeopleWriteThem(t *testing.T) {
	s, err := settings.Parse(map[string]string{
		"cache.ttl": "1.5d", "cache.max-bytes": " 2 GiB", "spring.codec.max-in-memory-size": "256KB", "yukta.messaging.max-payload-bytes": "0",
	})
	if err != nil || s.CacheTTL != 36*time.Hour || s.CacheMaxBytes != 2<<30 || s.MaxBodyBytes != 256<<10 || s.MaxPayloadBytes != 0 || s.MaxMessageBytes != 65<<20 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestBadValuesNameTheKeyAndTheMend(t *testing.T) {
	for _, c := range [][3]string{
		{"cache.tll", "1h", `did you mean "cache.ttl"?`},
		{"bus.idle", "busy", "use park, yield or spin"},
		{"cache.ttl", "7", "cache.ttl: \"7\" is not a time span"},
		{"cache.ttl", "NaNd", "is not a time span"},
		{"cache.ttl", "-1h", "is not a time span"},
		{"cache.max-bytes", "1,5GiB", "is not a size"},
		{"engine.concurrency-groups", "db", "write it as db=4,mail=1"},
		{"engine.concurrency-groups", "db=0", "a cap from 1"},
		{"engine.concurrency-groups", "=3", "is not a group's name"},
		{"engine.concurrency-groups", "db=1, db=2", `"db" has two caps`},
		{"cache.max-bytes", "1TiB", "use 1.0 KiB to 8.0 GiB"},
	} {
		if _, err := settings.Parse(map[string]string{c[0]: c[1]}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s=%s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}
