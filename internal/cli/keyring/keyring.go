// Package keyring changes a bus's keys, through its server or in its data folder.
package keyring

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/cli/admin"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
)

// Ring is where the keys are: in Folder if it is named, and otherwise at Server.
type Ring struct {
	Folder string
	Server client.Options
}

// Create makes a key. The secret is chosen here, so a server never sees it
// before it is used, and the request can be repeated after a lost answer.
func (r Ring) Create(ctx context.Context, key access.Key) (made httpapi.NewKey, err error) {
	made.Secret = access.NewSecret()
	request := httpapi.KeyRequest{Key: key, SHA256: access.Hash(made.Secret)}
	if r.Folder != "" {
		err = r.offline(func(b *bus.Bus) (err error) {
			made.Key, err = b.Relay.Keys.Create(access.Owner(), key, request.SHA256, b.Sequencer)
			return err
		})
		return made, err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return made, err
	}
	err = admin.New(r.Server).Call(ctx, admin.Request{Method: http.MethodPost, Path: httpapi.KeysPath, Body: body}, &made.Key)
	if problem.Has(err, problem.Forbidden) && r.Server.Key == "" {
		// If the answer about a first key was lost, that very key is why the repeat was refused.
		r.Server.Key = made.Secret
		whoami := admin.Request{Method: http.MethodGet, Path: httpapi.WhoAmIPath}
		if admin.New(r.Server).Call(ctx, whoami, &made.Key) == nil && made.Name == key.Name {
			return made, nil
		}
	} else if problem.Has(err, problem.OutcomeUnknown) && r.Server.Key == "" {
		// Without it, a first key that was stored after all would shut everyone out.
		err = problem.From(err, problem.OutcomeUnknown).Fix("if the bus asks for a key once it is back, the key's secret is %s", made.Secret)
	}
	return made, err
}

// List returns the keys by name.
func (r Ring) List(ctx context.Context) (keys []access.Key, err error) {
	if r.Folder == "" {
		err = admin.New(r.Server).Call(ctx, admin.Request{Method: http.MethodGet, Path: httpapi.KeysPath}, &keys)
	} else if err = r.exists(); err == nil {
		err = r.offline(func(b *bus.Bus) error { keys = b.Relay.Keys.List(); return nil })
	}
	return keys, err
}

// Revoke ends a key, and returns what it was.
func (r Ring) Revoke(ctx context.Context, name string) (key access.Key, err error) {
	if err := access.CheckName(name); err != nil { // it goes into a path
		return key, err
	}
	if r.Folder == "" {
		err = admin.New(r.Server).Call(ctx, admin.Request{Method: http.MethodDelete, Path: httpapi.KeysPath + "/" + name}, &key)
	} else if err = r.exists(); err == nil {
		err = r.offline(func(b *bus.Bus) (err error) {
			key, err = b.Relay.Keys.Revoke(access.Owner(), name, b.Sequencer)
			return err
		})
	}
	return key, err
}

func (r Ring) exists() error {
	if entries, err := os.ReadDir(r.Folder); err != nil || len(entries) == 0 {
		return problem.New(problem.NotFound, "there is no data folder here").In("%s", r.Folder).Fix("give the folder that `ordo serve --data` has")
	}
	return nil
}

const century = 36500 * 24 * time.Hour

func (r Ring) offline(use func(*bus.Bus) error) error {
	if kind, _ := bus.KindOf(disk.Visit(r.Folder)); kind == bus.Copy { // Own reports a folder that cannot be read
		return problem.New(problem.Conflict, "the folder is a node's copy, and a cluster's keys are in its journal on NATS").In("%s", r.Folder).
			Fix("leave out --data and ask a running node; for the first key, start one on loopback")
	}
	folder, err := disk.Own(r.Folder)
	if err != nil {
		return problem.From(err, problem.Storage).Fix("if a server is running on it, leave out --data; otherwise check the folder")
	}
	// The server's settings are unknown here, so nothing may be evicted or trimmed.
	b, err := bus.Open(folder, bus.Options{CacheTTL: century, CacheMaxBytes: cache.MaxBytes})
	if err == nil {
		if err = use(b); err == nil {
			err = b.Close()
		} else {
			_ = b.Close() // the refusal says more
		}
	}
	return errors.Join(err, folder.Close())
}

// ParseExpiry reads a time span from now, a date, or a time.
func ParseExpiry(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil && !at.IsZero() {
			return at, nil
		}
	}
	span, err := settings.Span(text)
	if err != nil {
		return time.Time{}, problem.New(problem.Usage, "%.40q is neither a time span nor a time", text).In("--expires").
			Fix("write it as 12h, 90d, 2030-01-31 or 2030-01-31T18:00:00Z")
	}
	return now.Add(span).Truncate(time.Millisecond), nil
}
