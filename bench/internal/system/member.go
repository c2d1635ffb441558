package system

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/child"
)

// member is one process of a cluster. It keeps its address when it is started again.
type member struct {
	name, address string
	command       child.Command
	// fail ends the run, if the process ends when nobody meant it to.
	fail context.CancelCauseFunc

	process *child.Process
	unwatch func()
}

func (m *member) start(ctx context.Context) error {
	process, err := child.Start(ctx, m.command)
	if err != nil {
		return err
	}
	watched, cancel := process.Watch(context.Background())
	stop := context.AfterFunc(watched, func() { m.fail(context.Cause(watched)) })
	m.process, m.unwatch = process, func() {
		stop()
		cancel()
	}
	return nil
}

func (m *member) kill() {
	if m.process != nil {
		m.unwatch()
		m.process.Kill()
	}
}

// restart also ends what is left of the last process.
func (m *member) restart(ctx context.Context) error {
	m.kill()
	return m.start(ctx)
}

func (m *member) terminate() error {
	m.unwatch()
	return m.process.Terminate()
}

func addressesOf(members []*member) (addresses []string) {
	for _, m := range members {
		addresses = append(addresses, m.address)
	}
	return addresses
}

// freeAddresses picks ports ahead, as members must know each other's before they start.
func freeAddresses(count int) (addresses []string, _ error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // Held until all are picked, so that they differ.
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

// await calls check until it passes. If ctx ends first, the error has its last complaint.
func await(ctx context.Context, check func(context.Context) error) error {
	// A request to a cluster that has no leader yet gets no answer at all.
	const attemptTimeout, pause = time.Second, 20 * time.Millisecond
	var complaint error
	for {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := check(attempt)
		cancel()
		if err == nil {
			return nil
		}
		if complaint == nil || ctx.Err() == nil {
			complaint = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), complaint)
		case <-time.After(pause):
		}
	}
}
