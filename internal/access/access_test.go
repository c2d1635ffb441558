package access_test

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

// ring is keys over a journal in memory. A key's secret is its name, doubled.
type ring struct {
	*access.Keys
	t       *testing.T
	journal []byte
	last    uint64
}

func newRing(t *testing.T) *ring {
	r := &ring{Keys: access.NewKeys(), t: t}
	r.grant(access.Key{Name: "root"})
	return r
}

func (r *ring) Commit(records []byte) (first uint64, err error) {
	first = r.last + 1
	for record := range wire.Records(records) {
		r.last++
		record.Stamp(r.last, 0, wire.SystemApplication)
		r.journal, err = append(r.journal, record...), errors.Join(err, r.Fold(record))
	}
	return first, err
}

func (r *ring) create(key access.Key) error {
	_, err := r.Create(access.Owner(), key, access.Hash(key.Name+key.Name), r)
	return err
}

func (r *ring) grant(key access.Key) *access.Grant {
	r.t.Helper()
	if err := r.create(key); err != nil {
		r.t.Fatal(err)
	}
	g, err := r.Check(key.Name + key.Name)
	if err != nil {
		r.t.Fatal(err)
	}
	return g
}

func TestTheFirstKeyClosesTheServerForEver(t *testing.T) {
	r := &ring{Keys: access.NewKeys(), t: t}
	open, err := r.Check("anything")
	if err != nil || !open.Has(access.Admin) || r.Any() {
		t.Fatalf("with no keys: %v", err)
	}
	for _, first := range []access.Key{{Name: "a", Role: access.Operator}, {Name: "a", Role: access.Admin, Sessions: []string{"s"}}} {
		if err := r.create(first); err == nil || r.Any() {
			t.Fatalf("%+v was taken as the first key", first)
		}
	}
	root := r.grant(access.Key{Name: "root"})
	if !root.Has(access.Admin) || open.Context().Err() == nil {
		t.Fatal("the first key is no ADMIN, or the open grant lives on")
	}
	if _, err := r.Create(open, access.Key{Name: "late", Role: access.Admin}, access.Hash("x"), r); !problem.Has(err, problem.Forbidden) {
		t.Fatalf("the open grant made a second key: %v", err)
	}
	if _, err := r.Revoke(root, "root", r); !problem.Has(err, problem.Conflict) {
		t.Fatalf("revoking the last ADMIN: %v", err)
	}
	r.grant(access.Key{Name: "next", Role: access.Admin})
	if _, err := r.Revoke(root, "root", r); err != nil || !problem.Has(context.Cause(root.Context()), problem.Forbidden) {
		t.Fatalf("revoking: %v, and its grant: %v", err, root.Context().Err())
	}
	again := access.NewKeys()
	for record := range wire.Records(r.journal) {
		if err := again.Fold(record); err != nil {
			t.Fatal(err)
		}
	}
	for secret, want := range map[string]bool{"": false, "rootroot": false, "nextnext": true, access.Hash("nextnext"): false} {
		if _, err := again.Check(secret); (err == nil) != want {
			t.Errorf("after a replay, %q gives %v", secret, err)
		}
	}
	if bytes.Contains(r.journal, []byte("nextnext")) {
		t.Error("the journal holds a secret")
	}
}

func TestAKeyExpires(t *testing.T) {
	r := newRing(t)
	synctest.Test(t, func(t *testing.T) {
		g := r.grant(access.Key{Name: "brief", Role: access.Viewer, Expires: time.Now().Add(time.Hour)})
		began := time.Now()
		<-g.Context().Done()
		if _, err := r.Check("briefbrief"); err == nil || time.Since(began) != time.Hour || !strings.Contains(context.Cause(g.Context()).Error(), "expired") {
			t.Errorf("after %s: %v, %v", time.Since(began), err, context.Cause(g.Context()))
		}
	})
}

func TestKeysThatAreRefused(t *testing.T) {
	r, some := newRing(t), []string{"Quote"}
	for says, key := range map[string]access.Key{
		"not a key's name":   {Name: "a/b", Role: access.Viewer},
		"no role":            {Name: "k"},
		"its application":    {Name: "ordo", Role: access.Viewer},
		"would expire":       {Name: "k", Role: access.Viewer, Expires: time.Now().Add(-time.Second)},
		"VIEWER cannot":      {Name: "k", Role: access.Viewer, Edit: some},
		"hold an ADMIN":      {Name: "k", Role: access.Admin, Subscribe: some},
		"takes no filter":    {Name: "k", Role: access.Viewer, Subscribe: some, Sessions: some},
		"its source is":      {Name: "k", Role: access.Viewer, Subscribe: []string{"Quote//"}},
		"may write ordo.key": {Name: "k", Role: access.Operator, Publish: []string{"ordo.key"}},
		"more than 64":       {Name: "k", Role: access.Viewer, Subscribe: make([]string, access.MaxListed+1)},
	} {
		if err := r.create(key); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	if _, err := r.Create(access.Owner(), access.Key{Name: "root", Role: access.Admin}, access.Hash("other"), r); !problem.Has(err, problem.Conflict) {
		t.Errorf("a name taken twice: %v", err)
	}
	if before := r.last; r.create(access.Key{Name: "root"}) != nil || r.last != before || len(r.List()) != 1 {
		t.Error("a repeat failed, or something was stored")
	}
}

func TestWhatAGrantAllows(t *testing.T) {
	r := newRing(t)
	quote, trade := message.MustParseTopic("Quote/ebs/fx/EUR"), message.MustParseTopic("Trade/ebs/fx/1")
	own := wire.SystemTopic(wire.TypeKey, "keys", "root")
	letters := func(allows func(message.Topic) bool) (text string) {
		for _, topic := range []message.Topic{quote, trade, own} {
			if allows(topic) {
				text += topic.Type[:1]
			}
		}
		return text
	}
	for want, key := range map[string]access.Key{
		"QTo QT QT": {Name: "a", Role: access.Admin},
		"QT QT QT":  {Name: "o", Role: access.Operator},
		"QT  ":      {Name: "v", Role: access.Viewer},
		" Q ":       {Name: "p", Role: access.Operator, Publish: []string{"Quote/ebs"}},
		"To  Q":     {Name: "e", Role: access.Operator, Subscribe: []string{"Trade", "ordo.key"}, Edit: []string{"*/*/*/EUR"}},
		"  ":        {Name: "s", Role: access.Admin, Sessions: []string{"orders"}},
	} {
		g := r.grant(key)
		if got := letters(g.MayRead) + " " + letters(g.MayPublish) + " " + letters(g.MayEdit); got != want {
			t.Errorf("%s may read, publish and edit %q, want %q", key.Name, got, want)
		}
		if g.MayPublishType("Quote") != g.MayPublish(quote) || g.MayPublishType("ordo.key") || g.PublishesAll() != g.MayPublish(trade) {
			t.Errorf("%s: the short cuts disagree with MayPublish", key.Name)
		}
		if name, err := g.Application(""); name != key.Name || err != nil {
			t.Errorf("%s acts as %q, %v", key.Name, name, err)
		}
		if _, err := g.Application("other"); !problem.Has(err, problem.Forbidden) {
			t.Errorf("%s as another application: %v", key.Name, err)
		}
	}
	if g := access.From(t.Context()); g.Has(access.Viewer) || g.MayRead(quote) || g.Context().Err() == nil {
		t.Error("a context with no grant allows something")
	}
}

func TestNarrowSelectsExactlyWhatBothFiltersDo(t *testing.T) {
	combine := func(parts ...[]string) []string {
		all := parts[0]
		for _, next := range parts[1:] {
			var longer []string
			for _, front := range all {
				for _, part := range next {
					longer = append(longer, front+"/"+part)
				}
			}
			all = longer
		}
		return all
	}
	filters := combine([]string{"*", "A", "ordo.key", "ordo.type"}, []string{"*", "s", "t"}, []string{"*", "g"}, []string{"*", "x/*"})
	topics := combine([]string{"A", "B", "ordo.key", "ordo.type"}, []string{"s", "t"}, []string{"g", "h"}, []string{"x/*", "y"})
	for _, allowed := range filters {
		g := newRing(t).grant(access.Key{Name: "k", Role: access.Viewer, Subscribe: []string{allowed}})
		for _, text := range filters {
			wanted, _ := message.ParseFilter(text)
			narrowed, err := g.Narrow([]message.Filter{wanted})
			anyLeft := false
			for _, name := range topics {
				topic := message.MustParseTopic(name)
				want := wanted.Matches(topic) && g.MayRead(topic)
				if anyLeft = anyLeft || want; want != (len(narrowed) == 1 && narrowed[0].Matches(topic)) {
					t.Fatalf("%s under %s gives %v, which is wrong for %s", text, allowed, narrowed, name)
				}
			}
			if anyLeft == problem.Has(err, problem.Forbidden) {
				t.Fatalf("%s under %s: %v", text, allowed, err)
			}
		}
	}
}

func TestAKeysRateStartsAgainEachMinute(t *testing.T) {
	g, start := newRing(t).grant(access.Key{Name: "k", Role: access.Viewer, RequestsPerMinute: 2}), time.Now()
	for i, step := range [][2]int{{0, 0}, {1, 0}, {20, 40}, {59, 1}, {60, 0}, {61, 0}, {62, 58}} {
		if wait := g.Spend(start.Add(time.Duration(step[0]) * time.Second)); wait != time.Duration(step[1])*time.Second {
			t.Errorf("request %d must wait %s", i, wait)
		}
	}
}

func TestKeysAreBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 10,000 keys")
	}
	r := newRing(t)
	for n := 1; n <= access.MaxKeys; n++ {
		if err := r.create(access.Key{Name: strconv.Itoa(n), Role: access.Viewer}); problem.Has(err, problem.LimitReached) != (n == access.MaxKeys) {
			t.Fatalf("key %d: %v", n, err)
		}
	}
}
