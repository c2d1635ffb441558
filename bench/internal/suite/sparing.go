package suite

import (
	"context"
	"runtime"

	"github.com/ordo-bus/ordo/bench/internal/load"
	"github.com/ordo-bus/ordo/bench/internal/report"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

type measurement func(context.Context, system.Server, load.Span) (report.Figures, error)

// sparingACore has the clients leave a core to the server. Those that spin must, and others may gain by it.
func sparingACore(measure measurement) measurement {
	return func(ctx context.Context, server system.Server, span load.Span) (report.Figures, error) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(system.AllCoresButOne))
		return measure(ctx, server, span)
	}
}

// sparingNATSTrials is core NATS at its best on a machine with few cores.
func sparingNATSTrials(plan Plan, measure measurement) []Trial {
	return serverTrials(plan.variants(system.CoreNATS, system.CoreNATSSparing), sparingACore(measure))
}

// timesCoreNATS holds Ordo to a ratio of the better set-up of core NATS, which alone stores nothing.
func timesCoreNATS(measure report.Measure, mode system.Mode, ratio float64) report.Target {
	target := timesBestPeer(measure, mode, ratio)
	target.PeerMode = string(system.None)
	return target
}
