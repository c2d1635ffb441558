package access

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// Grant is what the holder of one key may do. Its rights never change, so
// whoever keeps it beyond one request must stop when its Context ends.
type Grant struct {
	key                      Key
	publish, subscribe, edit []message.Filter
	hash                     string
	version                  uint64 // of the key's topic

	ctx context.Context
	end context.CancelCauseFunc

	mu          sync.Mutex
	minuteBegan time.Time
	requests    int
}

// Owner returns an ADMIN grant that never ends, for whoever holds the data folder.
func Owner() *Grant {
	all := []message.Filter{{}}
	g := &Grant{key: Key{Role: Admin}, publish: all, subscribe: all, edit: all}
	g.ctx, g.end = context.WithCancelCause(context.Background())
	return g
}

var nobody = func() *Grant {
	g := &Grant{}
	g.ctx, g.end = context.WithCancelCause(context.Background())
	g.end(errNoKey)
	return g
}()

func (g *Grant) readFilters(k *Key) error {
	for _, list := range []struct {
		texts []string
		into  *[]message.Filter
	}{{k.Publish, &g.publish}, {k.Subscribe, &g.subscribe}, {k.Edit, &g.edit}} {
		for _, text := range list.texts {
			filter, err := message.ParseFilter(text)
			if err != nil {
				return err
			}
			*list.into = append(*list.into, filter)
		}
	}
	return nil
}

// Key describes the grant's key. Its name is empty on a server without keys.
func (g *Grant) Key() Key { return g.key }

// Context ends when the key is revoked or expires; its cause says which.
func (g *Grant) Context() context.Context { return g.ctx }

// Has reports whether the grant has a role, or a higher one.
func (g *Grant) Has(role Role) bool { return g.key.Role >= role }

// unnamed is what the commands call themselves when nobody has chosen a name.
const unnamed = "cli"

// Application returns the identity to act under. A key fixes it, and asking for another is refused.
func (g *Grant) Application(requested string) (string, error) {
	fixed := g.key.Application
	if fixed == "" {
		return requested, nil
	}
	if requested != "" && requested != unnamed && requested != fixed {
		return "", problem.New(problem.Forbidden, "the key %s is for the application %q, not %.300q", g.key.Name, fixed, requested).
			Fix("leave the application's name out, or use that application's key")
	}
	return fixed, nil
}

// PublishesAll reports whether MayPublish holds for every topic that is not Ordo's own.
func (g *Grant) PublishesAll() bool { return slices.Contains(g.publish, message.Filter{}) }

// ReadsAll reports whether MayRead holds for every topic that is not Ordo's own.
func (g *Grant) ReadsAll() bool { return slices.Contains(g.subscribe, message.Filter{}) }

// MayPublish reports whether the grant may publish to a topic, and void it.
func (g *Grant) MayPublish(t message.Topic) bool { return matchesAny(g.publish, t) }

// MayPublishType reports whether the grant may publish to any topic of a type.
func (g *Grant) MayPublishType(name string) bool { return reachesType(g.publish, name) }

// MayReadType reports whether the grant may see any topic of a type that is not Ordo's own.
func (g *Grant) MayReadType(name string) bool { return reachesType(g.subscribe, name) }

func reachesType(filters []message.Filter, name string) bool {
	return slices.ContainsFunc(filters, func(f message.Filter) bool {
		topic := f.Fixed()
		topic.Type = name
		return f.Matches(topic)
	})
}

// MayEdit reports whether the grant may ask for a topic's value to be edited.
func (g *Grant) MayEdit(t message.Topic) bool { return matchesAny(g.edit, t) }

// MayRead reports whether the grant may see a topic's messages.
func (g *Grant) MayRead(t message.Topic) bool {
	return g.key.managesKeys() || matchesAny(g.subscribe, t)
}

func matchesAny(filters []message.Filter, t message.Topic) bool {
	for i := range filters {
		if filters[i].Matches(t) {
			return true
		}
	}
	return false
}

// LimitedToSessions reports whether the grant reaches only some workflow sessions, and nothing else.
func (g *Grant) LimitedToSessions() bool { return len(g.key.Sessions) > 0 }

// ReachesSession reports whether the grant reaches a workflow session.
func (g *Grant) ReachesSession(id string) bool {
	return !g.LimitedToSessions() || slices.Contains(g.key.Sessions, id)
}

// Narrow returns filters that select exactly what the given ones select and
// the grant may read. A filter of which nothing is left is an error.
func (g *Grant) Narrow(filters []message.Filter) ([]message.Filter, error) {
	if g.key.managesKeys() {
		return filters, nil
	}
	narrowed, seen := make([]message.Filter, 0, len(filters)), map[message.Filter]bool{}
	for _, wanted := range filters {
		left := false
		for _, allowed := range g.subscribe {
			both, overlap := intersect(wanted, allowed)
			if left = left || overlap; overlap && !seen[both] {
				narrowed, seen[both] = append(narrowed, both), true
			}
		}
		if !left {
			return nil, problem.New(problem.Forbidden, "the key %s may read nothing there", g.key.Name).In("%s", wanted).Fix("%s", g.readable())
		}
		if len(narrowed) > wire.MaxFilters {
			return nil, problem.New(problem.LimitReached, "cut down to what the key %s may read, the filters are more than %d", g.key.Name, wire.MaxFilters).
				Fix("give fewer")
		}
	}
	return narrowed, nil
}

func (g *Grant) readable() string {
	if len(g.key.Subscribe) == 0 {
		return "use a key that may subscribe"
	}
	return "use another key, or keep to " + strings.Join(g.key.Subscribe, ", ")
}

// intersect returns the filter for the topics that both select, if there are any.
func intersect(a, b message.Filter) (_ message.Filter, overlap bool) {
	x, y := a.Fixed(), b.Fixed()
	if x.Reserved() != y.Reserved() { // a * does not stand for one of Ordo's own types
		return message.Filter{}, false
	}
	parts := [4]string{x.Type, x.Source, x.Group, x.ID}
	for i, other := range [4]string{y.Type, y.Source, y.Group, y.ID} {
		switch {
		case parts[i] == "" && other == "":
			parts[i] = "*"
		case parts[i] == "":
			parts[i] = other
		case other != "" && other != parts[i]:
			return message.Filter{}, false
		}
	}
	both, err := message.ParseFilter(strings.Join(parts[:], "/"))
	return both, err == nil
}

// Spend counts one request against the key's rate. It returns 0, or how long
// the caller must wait because this minute's requests are used up.
func (g *Grant) Spend(now time.Time) (wait time.Duration) {
	if g.key.RequestsPerMinute == 0 {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if now.Sub(g.minuteBegan) >= time.Minute {
		g.minuteBegan, g.requests = now, 0
	}
	if g.requests == g.key.RequestsPerMinute {
		return time.Minute - now.Sub(g.minuteBegan)
	}
	g.requests++
	return 0
}

type grantKey struct{}

// With returns a context that carries a grant.
func With(ctx context.Context, g *Grant) context.Context {
	return context.WithValue(ctx, grantKey{}, g)
}

// From returns the context's grant, or else one that allows nothing and has ended.
func From(ctx context.Context) *Grant {
	if g, ok := ctx.Value(grantKey{}).(*Grant); ok {
		return g
	}
	return nobody
}
