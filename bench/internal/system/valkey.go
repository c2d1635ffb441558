package system

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/ordo-bus/ordo/bench/internal/child"
	"github.com/ordo-bus/ordo/bench/internal/load"
)

// Valkey is one stream in Valkey or Redis, with the append-only file on. One
// stream keeps one order across topics; an entry's only field is its topic.
var Valkey = &System{
	Name:  "valkey",
	Modes: []Mode{Always, Interval},
	Program: &Program{
		Name:       "valkey-server",
		Default:    "valkey-server or redis-server on PATH",
		versionArg: "--version",
		locate:     findValkey,
	},
	command: valkeyCommand,
	attach: func(_ context.Context, port string, mode Mode) (load.Bus, error) {
		return valkeyBus{net.JoinHostPort("127.0.0.1", port), mode}, nil
	},
}

// Larger batches gain no more.
const (
	valkeyBatchMessages   = 10_000
	valkeyBatchesInFlight = 4
	valkeyReadCount       = "10000"
)

var errNoValkey = errors.New(`found neither valkey-server nor redis-server on PATH. Install one:
  Debian, Ubuntu:  apt-get install valkey-server    (older releases: redis-server)
  conda-forge:     conda install -c conda-forge valkey-server
  Homebrew:        brew install valkey
or name its path with -valkey-server, or leave it out with -systems ordo,nats,jetstream`)

func findValkey(context.Context, string) (string, error) {
	for _, name := range []string{"valkey-server", "redis-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errNoValkey
}

func valkeyCommand(dir string, mode Mode) (child.Command, error) {
	// To Valkey, port 0 means no TCP at all.
	port, err := freePort()
	if err != nil {
		return child.Command{}, err
	}
	fsync := "everysec"
	if mode == Always {
		fsync = "always"
	}
	return child.Command{
		Args: []string{
			"--bind", "127.0.0.1", "--port", port, "--dir", dir,
			"--appendonly", "yes", "--appendfsync", fsync,
			// Snapshots and rewrites would fork in the middle of a run.
			"--save", "", "--auto-aof-rewrite-percentage", "0",
		},
		Ready: regexp.MustCompile(`(?s)port=(\d+).*Ready to accept connections`),
	}, nil
}

func freePort() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

type valkeyBus struct {
	address string
	mode    Mode
}

type valkeyConnection struct {
	net.Conn
	replies replyReader
}

func (b valkeyBus) dial(ctx context.Context) (*valkeyConnection, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &valkeyConnection{conn, replyReader{in: bufio.NewReaderSize(conn, 1<<20)}}, nil
}

// Subscribe reads from the stream's start, so it cannot miss a message.
func (b valkeyBus) Subscribe(ctx context.Context, sink load.Sink) (io.Closer, error) {
	conn, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	return receive(sink, func() error { return conn.follow(sink) }, conn.Close), nil
}

func (c *valkeyConnection) follow(sink load.Sink) error {
	read := appendCommand(nil, 8, "XREAD", "COUNT", valkeyReadCount, "BLOCK", "0", "STREAMS", streamName)
	request, lastID := []byte(nil), []byte("0")
	for c.replies.err == nil {
		request = appendArgument(append(request[:0], read...), lastID)
		if _, err := c.Write(request); err != nil {
			return err
		}
		lastID = deliverEntries(&c.replies, lastID, sink)
	}
	return c.replies.err
}

// deliverEntries reads one answer to XREAD, [[stream, [[id, [topic, payload]]...]]],
// and returns the last id in lastID's place.
func deliverEntries(replies *replyReader, lastID []byte, sink load.Sink) []byte {
	for range replies.array() {
		replies.array()
		replies.text()
		for range replies.array() {
			replies.array()
			lastID = append(lastID[:0], replies.text()...)
			replies.array()
			replies.text()
			payload := replies.text()
			if replies.err != nil {
				return lastID
			}
			sink.Deliver(payload)
		}
	}
	return lastID
}

var (
	multiCommand = appendCommand(nil, 1, "MULTI")
	execCommand  = appendCommand(nil, 1, "EXEC")
	// addCommands lack only the payload.
	addCommands = topicNames(func(id string) []byte { return appendCommand(nil, 5, "XADD", streamName, "*", id) })
)

type valkeyPublisher struct {
	*valkeyConnection
	// Valkey syncs after each read from the socket, which holds few entries.
	// A transaction makes a whole batch share one sync.
	transactions bool

	batch       []byte
	open        int   // entries in batch
	repliesOwed []int // for each batch in flight, oldest first
}

func (b valkeyBus) Publisher(ctx context.Context) (load.Publisher, error) {
	conn, err := b.dial(ctx)
	return &valkeyPublisher{valkeyConnection: conn, transactions: b.mode == Always}, err
}

func (p *valkeyPublisher) Send(_ context.Context, topic int, payload []byte) error {
	if p.open == 0 && p.transactions {
		p.batch = append(p.batch, multiCommand...)
	}
	p.batch = appendArgument(append(p.batch, addCommands[topic]...), payload)
	if p.open++; p.open < valkeyBatchMessages {
		return nil
	}
	return p.endBatch(valkeyBatchesInFlight - 1)
}

// Push makes valkeyPublisher a [load.Batcher]. Where each batch costs a sync, a second in flight would only queue behind it.
func (p *valkeyPublisher) Push(context.Context) error {
	if p.transactions {
		return p.endBatch(0)
	}
	return p.endBatch(valkeyBatchesInFlight - 1)
}

func (p *valkeyPublisher) Flush(context.Context) error { return p.endBatch(0) }

func (p *valkeyPublisher) Publish(_ context.Context, topic int, payload []byte) error {
	p.batch = appendArgument(append(p.batch, addCommands[topic]...), payload)
	if err := p.write(); err != nil {
		return err
	}
	p.replies.skip(1)
	return p.replies.err
}

func (p *valkeyPublisher) endBatch(leaveInFlight int) error {
	if replies := p.open; replies > 0 {
		if p.transactions {
			p.batch = append(p.batch, execCommand...)
			replies += 2
		}
		if err := p.write(); err != nil {
			return err
		}
		p.open, p.repliesOwed = 0, append(p.repliesOwed, replies)
	}
	for ; len(p.repliesOwed) > leaveInFlight; p.repliesOwed = p.repliesOwed[1:] {
		p.replies.skip(p.repliesOwed[0])
	}
	return p.replies.err
}

func (p *valkeyPublisher) write() error {
	_, err := p.Write(p.batch)
	p.batch = p.batch[:0]
	return err
}
