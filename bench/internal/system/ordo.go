package system

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/child"
	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/message"
)

// Ordo runs with its defaults, through its public client.
var Ordo = &System{
	Name:    "ordo",
	Modes:   []Mode{Always, Interval},
	Program: ordoProgram,
	command: func(dir string, mode Mode) (child.Command, error) {
		return child.Command{
			Args:  []string{"serve", "--data", dir, "--listen", "127.0.0.1:0", "--sync", string(mode)},
			Ready: ordoReady,
		}, nil
	},
	attach: func(_ context.Context, address string, _ Mode) (load.Bus, error) {
		return ordoBus{address: address, topics: ordoTopics}, nil
	},
	openCache: func(_ context.Context, address string, _ bool) (load.Cache, error) {
		return ordoBus{address: address, topics: ordoTopics}, nil
	},
	replicate: replicateOrdo,
	natsEnv:   []string{"GOGC=100"}, // Go's default. With large messages a growing heap costs more than it saves.
}

var ordoProgram = &Program{
	Name:       "ordo",
	Default:    "build it from this checkout",
	versionArg: "--version",
	locate:     buildOrdo,
}

var ordoReady = regexp.MustCompile(`(?m)^listening on (\S+)`)

const ordoType = "Bench"

var ordoTopics = topicNames(ordoTopic)

func ordoTopic(id string) message.Topic {
	return message.Topic{Type: ordoType, Source: "s", Group: "g", ID: id}
}

// buildOrdo builds in Ordo's own module, so that the peers' dependencies do not change its versions.
func buildOrdo(ctx context.Context, buildDir string) (string, error) {
	checkout, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/ordo-bus/ordo"))
	if err != nil {
		return "", fmt.Errorf("finding the checkout: %w\nRun the benchmark as `go run -C bench .` in one, or name a binary with -ordo", err)
	}
	return goBuild(ctx, checkout, "./cmd/ordo", buildDir, "ordo")
}

type ordoBus struct {
	address string
	// standby, if set, is where clients go when address is lost.
	standby string
	topics  []message.Topic
	options client.Options
}

// topic formats those beyond the usual topics, which only a large cache has.
func (b *ordoBus) topic(n int) *message.Topic {
	if n < len(b.topics) {
		return &b.topics[n]
	}
	return new(ordoTopic(strconv.Itoa(n)))
}

// Divided makes ordoBus a [Divider]: a topic's group is its share.
func (b ordoBus) Divided() load.Divided {
	b.topics = slices.Clone(b.topics)
	for n := range b.topics {
		b.topics[n].Group = strconv.Itoa(n % load.Shares)
	}
	return b
}

func (b ordoBus) SubscribeShare(ctx context.Context, share int, sink load.Sink) (io.Closer, error) {
	return b.subscribe(ctx, fmt.Sprintf("%s/s/%d", ordoType, share), sink)
}

func (b ordoBus) Get(ctx context.Context, topic int) ([]byte, error) {
	c, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	m, _, err := c.Get(ctx, *b.topic(topic))
	return m.Payload().Bytes(), err
}

func (b ordoBus) connect(ctx context.Context) (*client.Client, error) {
	// Nobody restarts a server that has gone, so Close need not wait long for it.
	options := b.options
	options.Servers, options.Application, options.Timeout = []string{b.address}, "bench", 3*time.Second
	if b.standby != "" {
		options.Servers, options.Timeout = []string{b.address, b.standby}, outageTimeout
	}
	return client.Connect(ctx, options)
}

// checkTransport keeps a client that fell back to TCP from passing for one on shared memory.
func (b ordoBus) checkTransport(c *client.Client) error {
	if b.options.SharedMemory && !c.SharesMemory() {
		return errors.New("the client asked for shared memory and got TCP; run this row on Linux, with bus.shared-memory on")
	}
	return nil
}

func (b ordoBus) Subscribe(ctx context.Context, sink load.Sink) (io.Closer, error) {
	return b.subscribe(ctx, ordoType, sink)
}

func (b ordoBus) subscribe(ctx context.Context, filter string, sink load.Sink) (io.Closer, error) {
	c, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	subscription, err := c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{filter}, ReuseBuffer: true})
	if err == nil {
		err = b.checkTransport(c)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	handlers := client.Handlers{Message: func(m message.Message) error {
		sink.Deliver(m.Payload().Bytes())
		return nil
	}}
	return receive(sink, func() error { return subscription.Run(ctx, handlers) }, c.Close), nil
}

func (b ordoBus) Publisher(ctx context.Context) (load.Publisher, error) {
	c, err := b.connect(ctx)
	return &ordoPublisher{c, b}, err
}

type ordoPublisher struct {
	client *client.Client
	bus    ordoBus
}

func (p *ordoPublisher) Send(ctx context.Context, topic int, payload []byte) error {
	_, err := p.client.Send(ctx, message.New(*p.bus.topic(topic), message.Bytes(payload)))
	return err
}

func (p *ordoPublisher) Publish(ctx context.Context, topic int, payload []byte) error {
	_, err := p.client.Publish(ctx, message.New(*p.bus.topic(topic), message.Bytes(payload)))
	return err
}

func (p *ordoPublisher) Flush(ctx context.Context) error {
	return errors.Join(p.client.Flush(ctx), p.bus.checkTransport(p.client))
}

func (p *ordoPublisher) Close() error { return p.client.Close() }

// Allocations makes ordoBus an [AllocationCounter].
func (b ordoBus) Allocations(ctx context.Context) (uint64, error) {
	status, err := readOrdoStatus(ctx, b.address)
	// A missing field must not pass as a server that never allocates.
	if err == nil && status.Process.Allocations == 0 {
		err = fmt.Errorf("the status of %s has no process.allocations", b.address)
	}
	return status.Process.Allocations, err
}

// ordoStatus is what the benchmark reads of /api/bus/status.
type ordoStatus struct {
	Epoch          string
	SequenceNumber uint64
	Process        struct{ Allocations uint64 }
	Cluster        struct {
		Role, Problem string
		Ready         bool
		NATS          struct{ Server string }
	}
}

func readOrdoStatus(ctx context.Context, address string) (status ordoStatus, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/api/bus/status", nil)
	if err != nil {
		return status, err
	}
	request.Close = true // The server does not outlive the run.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return status, fmt.Errorf("%s answers %s", request.URL, response.Status)
	}
	if err := json.NewDecoder(response.Body).Decode(&status); err != nil {
		return status, fmt.Errorf("reading %s: %w", request.URL, err)
	}
	return status, nil
}
