package demo

import (
	"os"

	"github.com/ordo-bus/ordo/internal/cli/hint"
)

type suggestion struct {
	why      string
	commands []string
}

// suggestions returns commands that work as printed, in the present folder.
func suggestions(options *Options, address string) []suggestion {
	ordo := func(arguments string) string {
		if address != options.UsualServer {
			arguments += " --server " + address
		}
		return hint.Program(options.Program) + " " + arguments
	}
	all := []suggestion{
		{"the last alert for each route, then new ones as they come", []string{ordo("sub Late")}},
		{"delay a flight of your own, and see what the workflow made of it", []string{
			ordo(`pub Flight/me/LHR/CDG '{"delay":200,"origin":"LHR","destination":"CDG","date":"today"}'`),
			ordo("log '*/*/LHR'"),
		}},
	}
	if exists("examples/flights.csv") && exists("examples/severe-delays.yaml") {
		all = append(all, suggestion{"load a CSV file, and add a workflow that reads the first one's output", []string{
			ordo("pub 'Flight/csv/${payload.origin}/${payload.destination}' --file examples/flights.csv"),
			ordo("apply examples/severe-delays.yaml"),
			ordo("get Severe"),
		}})
	}
	return append(all, suggestion{"the journal, the cache and how far each reader has come", []string{ordo("status")}})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
