package cli

import (
	"sync/atomic"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/problem"
)

// storageCommands lists those that look after a data folder.
func storageCommands() declarations {
	return declarations{verifyCommand, backupCommand, restoreCommand}
}

// reportOn does a task under a progress bar, and prints the journal that it found sound.
func (in *invocation) reportOn(place, doing, done string, task func(bus.Progress) (bus.Report, error)) error {
	var bytes, total atomic.Int64
	stop := in.screen.Progress(func() screen.Text { return screen.Plain.Of(screen.Bar(bytes.Load(), total.Load()), doing) })
	report, err := task(func(soFar, inAll int64) {
		bytes.Store(soFar)
		total.Store(inAll)
	})
	if stop(); err != nil {
		if p := problem.From(err, problem.Storage); p.At == "" && p.Mend == "" {
			return p.In("%s", place).Fix("check the path, and that its disk has room")
		}
		return err
	}
	return in.screen.Result(report, func() {
		messages := screen.Plain.Of("messages ", report.Base+1, " to ", report.Last)
		if report.Base == report.Last {
			messages = screen.Plain.Of("no messages after ", report.Last)
		}
		in.screen.Line(screen.Green.Of(done), " ", place, ": ", messages, ", ", screen.Count(report.Topics, "cached topic"), ", ", screen.Size(report.Bytes))
		if report.TornBytes > 0 {
			in.screen.Line("It ends in ", screen.Size(report.TornBytes), " of a write that is under way or was cut off. A start sets that aside.")
		}
	})
}
