//go:build natsjournal

package servertest

import (
	"maps"
	"sync"
	"testing"

	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/server"
)

// OnNATS says whether the tests' servers are nodes, which they are under the build tag natsjournal.
const OnNATS = true

// journals has the URL of the NATS server that stands in for each data folder.
var journals sync.Map

// Journaled returns the options of a cluster's only node. A NATS server takes the place of
// the data folder, and the node begins on an empty one, so a restart has only what NATS kept.
func Journaled(t testing.TB, options server.Options) server.Options {
	t.Helper()
	if options.Journal != "" {
		return options
	}
	folder := options.DataDir
	url, known := journals.Load(folder)
	if !known {
		url = natstest.Start(t, natstest.Options{}).URL()
	}
	if !known && folder != "" {
		journals.Store(folder, url)
		t.Cleanup(func() { journals.Delete(folder) })
	}
	// The term must outlast the pauses of a starved machine.
	settings := map[string]string{"nats.replicas": "1", "cluster.takeover-after": "30s"}
	maps.Copy(settings, options.Settings)
	options.Journal, options.DataDir, options.Settings = url.(string), "", settings
	return options
}
