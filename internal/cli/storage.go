package cli

import (
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/problem"
)

// isCopy reports whether a folder is a cluster node's.
func isCopy(dataDir string) bool {
	kind, _ := bus.KindOf(disk.Visit(dataDir)) // whoever goes on to use the folder reports that
	return kind == bus.Copy
}

// underBar does a task under a progress bar. An error that says too little is put down to the place.
func underBar[T any](out *screen.Screen, place, doing string, task func(bus.Progress) (T, error)) (T, error) {
	var bytes, total atomic.Int64
	stop := out.Progress(func() screen.Text { return screen.Plain.Of(screen.Bar(bytes.Load(), total.Load()), doing) })
	result, err := task(func(soFar, inAll int64) {
		bytes.Store(soFar)
		total.Store(inAll)
	})
	if stop(); err != nil {
		if p := problem.From(err, problem.Storage); p.At == "" && p.Mend == "" {
			err = p.In("%s", place).Fix("check the path, and that its disk has room")
		}
	}
	return result, err
}

// retained describes a journal's messages.
func retained(base, last uint64) screen.Text {
	if base == last {
		return screen.Plain.Of("no messages after ", last)
	}
	return screen.Plain.Of("messages ", base+1, " to ", last)
}

// reportOn does a task under a progress bar, and prints the journal that it found sound.
func (in *invocation) reportOn(place, doing, done string, task func(bus.Progress) (bus.Report, error)) error {
	report, err := underBar(in.screen, place, doing, task)
	if err != nil {
		return err
	}
	return in.screen.Result(report, func() {
		in.screen.Line(screen.Green.Of(done), " ", place, ": ", retained(report.Base, report.Last), ", ", screen.Count(report.Topics, "cached topic"), ", ", screen.Size(report.Bytes))
		if report.TornBytes > 0 {
			in.screen.Line("It ends in ", screen.Size(report.TornBytes), " of a write that is under way or was cut off. A start sets that aside.")
		}
	})
}
