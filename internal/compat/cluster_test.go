package compat

import (
	"path/filepath"
	"testing"

	nats "github.com/nats-io/nats-server/v2/server"

	"github.com/ordo-bus/ordo/internal/natstest"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func natsOn(t *testing.T, store string) *natstest.Cluster {
	return natstest.Start(t, natstest.Options{Configure: func(o *nats.Options) { o.StoreDir = store }})
}

// recordCluster moves the release's bus onto a NATS server, and keeps that server's store.
func recordCluster(t *testing.T, release string) {
	store := t.TempDir()
	cluster := natsOn(t, store)
	ordo(t, nil, "cluster", "import", "--data", asLeft(t, release), "--journal", cluster.URL(), "--set", "nats.replicas=1")
	cluster.Stop(0)
	pack(t, store, filepath.Join(release, "nats.zip"))
}

func TestANodeTakesUpAReleasedClustersJournal(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		data := t.TempDir()
		node := st.StartAsGiven(t, server.Options{
			DataDir: data, Journal: natsOn(t, unpack(t, filepath.Join(release, "nats.zip"))).URL(),
			// The term must outlast the pauses of a starved machine.
			Settings: ageless("nats.replicas=1", "cluster.takeover-after=30s"),
		})
		checkAndCarryOn(enter(t, node, data), release)
	})
}
