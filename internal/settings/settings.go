// Package settings is the one table of what an operator can set, with each
// key's default, range and meaning.
package settings

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/idle"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
)

// Settings holds a checked value for every key.
type Settings struct {
	MaxPayloadBytes                  int64
	MaxBodyBytes                     int64
	MaxMessageBytes                  int64
	CacheTTL                         time.Duration
	CacheMaxBytes                    int64
	AllowedHosts                     []string
	JournalMaxBytes                  int64
	JournalMaxAge                    time.Duration
	IndexOnDemand                    bool
	MaxConnections, MaxSubscriptions int
	SharedMemory                     bool
	Idle                             idle.Strategy
	ShutdownTimeout                  time.Duration
	CertFile, KeyFile                string
	ConcurrencyGroups                map[string]int
	Plugins                          Plugins
	Tracing                          Tracing
	Cluster                          cluster.Options
}

// Key describes one setting.
type Key struct {
	Name    string
	Alias   string // Yukta's name for it, if it has one
	Default string
	Help    string
	set     func(s *Settings, text string) error
}

// Keys lists every setting.
var Keys = slices.Concat([]Key{
	{"bus.idle", "", "park", "How the server waits for a publisher: park sleeps, yield polls for a moment first, and spin polls while there is traffic.",
		setIdle},
	{"bus.max-connections", "", "10000", "How many connections may speak the binary protocol at once.",
		count(func(s *Settings) *int { return &s.MaxConnections })},
	{"bus.max-subscriptions", "", "10000", "How many subscriptions, snapshots and reads of the log may be open at once.",
		count(func(s *Settings) *int { return &s.MaxSubscriptions })},
	{"bus.max-message-bytes", "", "65MiB", "The largest message, or atomic batch, with its header and envelope.",
		size(func(s *Settings) *int64 { return &s.MaxMessageBytes }, 1<<10, wire.MaxMessageCeiling)},
	{"bus.shared-memory", "", "true", "Gives shared memory to clients on this machine that ask for it.",
		boolean(func(s *Settings) *bool { return &s.SharedMemory })},
	{"cache.max-bytes", "", "1GiB", "Past this the oldest CACHE values are evicted, and CACHE_FOREVER values may not grow.",
		size(func(s *Settings) *int64 { return &s.CacheMaxBytes }, 1<<10, cache.MaxBytes)},
	{"cache.ttl", "", "7d", "CACHE values older than this are evicted.",
		duration(func(s *Settings) *time.Duration { return &s.CacheTTL })},
	{"engine.concurrency-groups", "", "", "How many nodes of each concurrencyGroup may work at once, as db=4,mail=1. Other groups have no cap.",
		setConcurrencyGroups},
	{"http.allowed-hosts", "", "", "Names beside loopback's for a server without keys, and other sites whose pages may call it, with commas between.",
		list(func(s *Settings) *[]string { return &s.AllowedHosts })},
	{"http.max-body-bytes", "spring.codec.max-in-memory-size", "1MiB", "The largest body of an HTTP request.",
		size(func(s *Settings) *int64 { return &s.MaxBodyBytes }, 1, wire.MaxMessageCeiling)},
	{"journal.max-age", "", "30d", "Messages older than this leave the journal, unless a workflow has yet to read them. The cache keeps its values.",
		duration(func(s *Settings) *time.Duration { return &s.JournalMaxAge })},
	{"journal.max-bytes", "", "32GiB", "Past this the oldest messages leave the journal. The cache keeps its values.",
		size(func(s *Settings) *int64 { return &s.JournalMaxBytes }, 64<<10, 1<<60)},
	{"lineage.on-demand", "", "false", "Leaves the lineage index alone until a question needs it, which then waits for the backlog.",
		boolean(func(s *Settings) *bool { return &s.IndexOnDemand })},
	{"messaging.max-payload-bytes", "yukta.messaging.max-payload-bytes", "64MiB", "The largest payload into or out of a workflow's node; 0 is any size.",
		size(func(s *Settings) *int64 { return &s.MaxPayloadBytes }, 0, 1<<40)},
	{"shutdown.timeout", "", "10s", "How long a server may take to answer publishers and feed subscribers when it is asked to stop.",
		duration(func(s *Settings) *time.Duration { return &s.ShutdownTimeout })},
	{"tls.cert-file", "", "", "A PEM file with the server's certificate chain. With it the server speaks only TLS.",
		text(func(s *Settings) *string { return &s.CertFile })},
	{"tls.key-file", "", "", "A PEM file with that certificate's private key.",
		text(func(s *Settings) *string { return &s.KeyFile })},
}, clusterKeys, pluginKeys, tracingKeys)

// Find returns the key with this name or alias.
func Find(name string) (Key, error) {
	names := make([]string, len(Keys))
	for i, key := range Keys {
		if name == key.Name || name == key.Alias && name != "" {
			return key, nil
		}
		names[i] = key.Name
	}
	unknown := problem.New(problem.Usage, "%.100q is not a setting", name)
	if nearest := problem.Nearest(name, names); nearest != "" {
		return Key{}, unknown.Fix("did you mean %q?", nearest)
	}
	return Key{}, unknown.Fix("use one of %s", strings.Join(names, ", "))
}

// Parse returns the defaults with these values over them.
func Parse(values map[string]string) (Settings, error) {
	var s Settings
	for _, key := range Keys {
		if err := key.set(&s, key.Default); err != nil {
			return s, fmt.Errorf("the default of %s: %w", key.Name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key, err := Find(name)
		if err != nil {
			return s, err
		}
		if _, both := values[key.Name]; both && name != key.Name {
			return s, problem.New(problem.Usage, "%s and %s are one setting", name, key.Name).Fix("give only one")
		}
		if err := key.set(&s, strings.TrimSpace(values[name])); err != nil {
			return s, problem.From(err, problem.Usage).In("%s", name)
		}
	}
	return s, nil
}

func size(field func(*Settings) *int64, least, most uint64) func(*Settings, string) error {
	return func(s *Settings, text string) error {
		// Spring's sizes count in 1024s, however the unit is spelled.
		spelled := strings.ToLower(text)
		if unit := len(spelled) - 2; unit > 0 && spelled[unit+1] == 'b' && strings.IndexByte("kmgt", spelled[unit]) >= 0 {
			spelled = spelled[:unit+1] + "ib"
		}
		bytes, err := humanize.ParseBytes(spelled)
		if err != nil || strings.Contains(text, ",") {
			return problem.New(problem.Usage, "%.40q is not a size", text).Fix("write it as 1048576, 512KiB or 1GiB")
		}
		if bytes < least || bytes > most {
			return problem.New(problem.Usage, "%s is out of range", text).Fix("use %s to %s", humanize.IBytes(least), humanize.IBytes(most))
		}
		*field(s) = int64(bytes)
		return nil
	}
}

func duration(field func(*Settings) *time.Duration) func(*Settings, string) error {
	return func(s *Settings, text string) (err error) {
		*field(s), err = Span(text)
		return err
	}
}

// Span reads a time span as Go writes it, or in days.
func Span(text string) (time.Duration, error) {
	const day, mostDays = 24 * time.Hour, 36500
	d, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days float64
		if days, err = strconv.ParseFloat(number, 64); days > 0 && days <= mostDays {
			d = time.Duration(days * float64(day))
		}
	}
	if err != nil || d <= 0 || d > mostDays*day {
		return 0, problem.New(problem.Usage, "%.40q is not a time span above zero and within 100 years", text).Fix("write it as 500ms, 90s, 12h or 7d")
	}
	return d, nil
}

// Switch reads true or false.
func Switch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, problem.New(problem.Usage, "%.40q is neither true nor false", text).Fix("write one of them")
	}
	return on, nil
}

func list(field func(*Settings) *[]string) func(*Settings, string) error {
	return func(s *Settings, text string) error {
		*field(s) = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
		return nil
	}
}

func count(field func(*Settings) *int) func(*Settings, string) error {
	return func(s *Settings, text string) (err error) {
		const most = 1 << 24
		if *field(s), err = strconv.Atoi(text); err != nil || *field(s) < 1 || *field(s) > most {
			return problem.New(problem.Usage, "%.40q is not a whole number from 1 to %d", text, most).Fix("write it as 500")
		}
		return nil
	}
}

func boolean(field func(*Settings) *bool) func(*Settings, string) error {
	return func(s *Settings, text string) (err error) {
		*field(s), err = Switch(text)
		return err
	}
}

func setIdle(s *Settings, text string) error {
	var known bool
	if s.Idle, known = map[string]idle.Strategy{"park": idle.Park, "yield": idle.Yield, "spin": idle.Spin}[text]; !known {
		return problem.New(problem.Usage, "%.40q is not an idle strategy", text).Fix("use park, yield or spin")
	}
	return nil
}

func text(field func(*Settings) *string) func(*Settings, string) error {
	return func(s *Settings, text string) error {
		*field(s) = text
		return nil
	}
}
