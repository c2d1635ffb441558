package system

import (
	"context"
	"fmt"

	"github.com/ordo-bus/ordo/bench/internal/child"
	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/client"
)

// Ordo as a user may opt to run it. These are rows of some suites, and not in [All].
var (
	OrdoSpinning       = ordoWith("spinning", client.Options{Idle: client.Spin}, "bus.idle=spin")
	OrdoShared         = ordoWith("shared memory", client.Options{SharedMemory: true})
	OrdoSharedSpinning = ordoWith("shared memory, spinning", client.Options{SharedMemory: true, Idle: client.Spin}, "bus.idle=spin")
	// OrdoUnindexed leaves its lineage index alone.
	OrdoUnindexed = ordoWith("no index", client.Options{}, "lineage.on-demand=true")
)

// OrdoRetaining is Ordo with a limit on its journal.
func OrdoRetaining(mebibytes int) *System {
	return ordoWith(fmt.Sprintf("journal of %d MiB", mebibytes), client.Options{}, fmt.Sprintf("journal.max-bytes=%dMiB", mebibytes))
}

func ordoWith(difference string, options client.Options, settings ...string) *System {
	s := Ordo.variant(difference, func(command *child.Command) {
		for _, setting := range settings {
			command.Args = append(command.Args, "--set", setting)
		}
	})
	s.attach = func(_ context.Context, address string, _ Mode) (load.Bus, error) {
		return ordoBus{address: address, topics: ordoTopics, options: options}, nil
	}
	return s
}
