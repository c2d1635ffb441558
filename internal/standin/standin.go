// Package standin lets a test give a server a made-up disk and clock. They
// travel in the context of its start, so the public API does not show them.
package standin

import (
	"context"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/disk"
)

// Machine is what stands in. What is left nil stays real.
type Machine struct {
	// Folder takes the place of the data folder.
	Folder disk.Folder
	// Bus may change what has no setting, such as the clock and the size of a segment.
	Bus func(*bus.Options)
}

type key struct{}

// With returns a context in which a server starts on a machine.
func With(ctx context.Context, m Machine) context.Context { return context.WithValue(ctx, key{}, m) }

// In returns a context's machine, which outside tests is the zero one.
func In(ctx context.Context) Machine {
	m, _ := ctx.Value(key{}).(Machine)
	return m
}
