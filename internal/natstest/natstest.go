// Package natstest runs real NATS servers on loopback for tests, and breaks the links to them.
//
// It imports nothing of Ordo's, so that any package's tests can use it. Only tests may: the NATS server is no part of
// the ordo binary.
package natstest

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// patience is far more than any wait should take, even on a loaded machine.
const patience = 2 * time.Minute

// Options say what Start starts.
type Options struct {
	// Servers is their number. 0 or 1 gives a standalone server, which starts in milliseconds; more give a cluster.
	Servers int
	// Configure may change a server's options before each of its starts.
	Configure func(*server.Options)
}

// A Cluster is one or more JetStream servers in this process, numbered from 0 and named nats-0, nats-1 and so on.
type Cluster struct {
	t         testing.TB
	configure func(*server.Options)
	places    []place

	mutex   sync.Mutex
	running []*server.Server // Nil where stopped.
}

// A place is what a server keeps across restarts.
type place struct {
	port, routePort int
	store           string
}

// Start returns once a stream with a replica on every server can be created. The servers stop with the test.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	count := max(options.Servers, 1)
	c := &Cluster{t: t, configure: options.Configure, running: make([]*server.Server, count)}
	for range count {
		c.places = append(c.places, place{port: Port(t), routePort: Port(t), store: t.TempDir()})
	}
	t.Cleanup(func() {
		for i := range count {
			c.Stop(i)
		}
	})
	for i := range count {
		c.Restart(i)
	}
	if count > 1 {
		c.await("the servers to form a cluster", func() bool { return slices.ContainsFunc(c.servers(), c.leadsAll) })
	}
	return c
}

func (c *Cluster) leadsAll(s *server.Server) bool {
	return s.JetStreamIsLeader() && len(s.JetStreamClusterPeers()) == len(c.places)
}

// URLs returns each server's nats:// URL, whether it runs or not.
func (c *Cluster) URLs() []string {
	var urls []string
	for _, p := range c.places {
		urls = append(urls, "nats://"+loopback(p.port))
	}
	return urls
}

// URL returns the URLs, separated by commas.
func (c *Cluster) URL() string { return strings.Join(c.URLs(), ",") }

// Stop shuts server i down, if it runs.
func (c *Cluster) Stop(i int) {
	c.mutex.Lock()
	s := c.running[i]
	c.running[i] = nil
	c.mutex.Unlock()
	if s != nil {
		s.Shutdown()
		s.WaitForShutdown()
	}
}

// Restart stops server i if it runs, and starts it with the same ports and store. It returns once the server takes
// connections, which may be before its streams have leaders.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Stop(i)
	s, err := server.NewServer(c.options(i))
	if err != nil {
		c.t.Fatalf("NATS server %d: %v", i, err)
	}
	c.mutex.Lock()
	c.running[i] = s
	c.mutex.Unlock()
	s.Start()
	if !s.ReadyForConnections(patience) {
		c.t.Fatalf("NATS server %d did not start", i)
	}
}

func (c *Cluster) options(i int) *server.Options {
	options := &server.Options{
		ServerName: fmt.Sprintf("nats-%d", i),
		Host:       host,
		Port:       c.places[i].port,
		JetStream:  true,
		StoreDir:   c.places[i].store,
		NoSigs:     true,
		NoLog:      true,
	}
	if len(c.places) > 1 {
		options.Cluster = server.ClusterOpts{Name: "natstest", Host: host, Port: c.places[i].routePort}
		for _, p := range c.places {
			options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: loopback(p.routePort)})
		}
	}
	if c.configure != nil {
		c.configure(options)
	}
	return options
}

// Leader waits until exactly one running server leads the stream, in whichever account, and returns its number.
func (c *Cluster) Leader(stream string) int {
	c.t.Helper()
	var leaders []int
	c.await("a leader of the stream "+stream, func() bool {
		leaders = nil
		for i, s := range c.servers() {
			if s != nil && leads(s, stream) {
				leaders = append(leaders, i)
			}
		}
		return len(leaders) == 1
	})
	return leaders[0]
}

func leads(s *server.Server, stream string) bool {
	report, err := s.Jsz(&server.JSzOptions{Accounts: true, Streams: true})
	if err != nil {
		return false
	}
	for _, account := range report.AccountDetails {
		if slices.ContainsFunc(account.Streams, func(d server.StreamDetail) bool { return d.Name == stream }) {
			return !s.JetStreamIsClustered() || s.JetStreamIsStreamLeader(account.Id, stream)
		}
	}
	return false
}

func (c *Cluster) servers() []*server.Server {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.running)
}

func (c *Cluster) await(what string, done func() bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for !done() {
		select {
		case <-ctx.Done():
			c.t.Fatalf("gave up waiting for %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
