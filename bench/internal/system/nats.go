package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/ordo-bus/ordo/bench/internal/child"
	"github.com/ordo-bus/ordo/bench/internal/load"
)

// CoreNATS routes messages and stores nothing.
var CoreNATS = &System{
	Name:    "nats",
	Modes:   []Mode{None},
	Program: natsProgram,
	command: func(dir string, _ Mode) (child.Command, error) {
		// The cache of matches holds 1,024 subjects, so with more it only churns.
		return natsCommand(dir, "disable_sublist_cache: true")
	},
	attach: func(_ context.Context, address string, _ Mode) (load.Bus, error) {
		return coreNATS{address}, nil
	},
}

// AllCoresButOne is the GOMAXPROCS of a process that spares a core for another.
var AllCoresButOne = max(1, runtime.GOMAXPROCS(0)-1)

// CoreNATSSparing is faster on two cores, where its threads otherwise compete with its clients'.
var CoreNATSSparing = CoreNATS.variant("sparing a core", func(command *child.Command) {
	command.Env = append(command.Env, "GOMAXPROCS="+strconv.Itoa(AllCoresButOne))
})

var natsProgram = &Program{
	Name:       "nats-server",
	Default:    "build the version in bench/go.mod",
	versionArg: "--version",
	locate: func(ctx context.Context, buildDir string) (string, error) {
		return goBuild(ctx, ".", "github.com/nats-io/nats-server/v2", buildDir, "nats-server")
	},
}

const allSubjects = "bench.>"

var subjects = topicNames(func(id string) string { return "bench." + id })

// subjectOf formats those beyond the usual topics, which only a large cache has.
func subjectOf(topic int) string {
	if topic < len(subjects) {
		return subjects[topic]
	}
	return "bench." + strconv.Itoa(topic)
}

func natsCommand(dir, config string) (child.Command, error) {
	return natsCommandAt(dir, "127.0.0.1:-1", config) // To NATS, port 0 means its default.
}

func natsCommandAt(dir, address, config string) (child.Command, error) {
	path := filepath.Join(dir, "nats.conf")
	return child.Command{
		Args:  []string{"--config", path},
		Env:   []string{"GOGC=800"}, // Trades memory for speed.
		Ready: regexp.MustCompile(`Listening for client connections on (\S+)`),
	}, os.WriteFile(path, fmt.Appendf(nil, "listen: %q\n%s", address, config), 0o600)
}

// dialNATS never reconnects: that would hide lost messages behind a pause.
func dialNATS(ctx context.Context, address string, options ...nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect("nats://"+address, append(options, nats.NoReconnect())...)
	if err == nil {
		context.AfterFunc(ctx, conn.Close)
	}
	return conn, err
}

func reportTo(sink load.Sink) []nats.Option {
	return []nats.Option{
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { sink.Fail(err) }),
		nats.ClosedHandler(func(conn *nats.Conn) {
			sink.Fail(errors.Join(nats.ErrConnectionClosed, conn.LastError()))
		}),
	}
}

type natsConnection struct{ conn *nats.Conn }

func (c natsConnection) Close() error {
	c.conn.Close()
	return nil
}

type coreNATS struct{ address string }

func (b coreNATS) Subscribe(ctx context.Context, sink load.Sink) (io.Closer, error) {
	conn, err := dialNATS(ctx, b.address, reportTo(sink)...)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Subscribe(allSubjects, func(m *nats.Msg) { sink.Deliver(m.Data) }); err != nil {
		return nil, err
	}
	return natsConnection{conn}, conn.Flush()
}

func (b coreNATS) Publisher(ctx context.Context) (load.Publisher, error) {
	conn, err := dialNATS(ctx, b.address)
	return corePublisher{natsConnection{conn}}, err
}

type corePublisher struct{ natsConnection }

func (p corePublisher) Send(_ context.Context, topic int, payload []byte) error {
	return p.conn.Publish(subjectOf(topic), payload)
}

func (p corePublisher) Flush(context.Context) error { return p.conn.Flush() }

// Publish does not wait, as core NATS has no acknowledgement.
func (p corePublisher) Publish(ctx context.Context, topic int, payload []byte) error {
	return p.Send(ctx, topic, payload)
}
