//go:build unix

package main

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/natstest"
)

// oneReplica suits a single NATS server.
var oneReplica = []string{"--set", "nats.replicas=1"}

func stop(t *testing.T, server *process) {
	t.Helper()
	must(t, server.Process.Signal(syscall.SIGTERM))
	server.exits(0)
}

// awaitStatus waits until a person would see this in ordo status.
func awaitStatus(t *testing.T, address, pattern string) {
	t.Helper()
	var shown string
	eventually(func() bool {
		shown = seen(t, address, 0, "status")
		return regexp.MustCompile("(?m)" + pattern).MatchString(shown)
	})
	wantMatch(t, shown, pattern)
}

func TestABusMovesToAClusterAndBackWithItsNumbers(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	nats := natstest.Start(t, natstest.Options{Configure: func(o *natsserver.Options) { o.Username, o.Password = "me", password }})
	url := strings.Replace(nats.URL(), "://", "://me:"+password+"@", 1)
	onCluster := append([]string{"--journal", url, "--set", "cluster.name=prices"}, oneReplica...)
	var shown []string
	show := func(code int, args ...string) string {
		t.Helper()
		shown = append(shown, seen(t, nowhere, code, args...))
		return shown[len(shown)-1]
	}
	move := func(verb, data string) []string {
		return append([]string{"cluster", verb, "--data", data}, onCluster...)
	}
	numbered := func(address string) (all []string) {
		for _, m := range messagesIn(t, ordo(t, address, "log", "Rule")) {
			line, err := json.Marshal([]any{m.Header().SequenceNumber, m.Topic().String(), m.Payload().String()})
			must(t, err)
			all = append(all, string(line))
		}
		return all
	}

	data, back := t.TempDir(), filepath.Join(t.TempDir(), "back")
	single, address := serve(t, data)
	ordo(t, address, "pub", "Rule/a/b/single", "1")
	want := numbered(address)
	wantText(t, show(1, move("import", data)...), "another process is using this data folder")
	stop(t, single)
	wantText(t, show(1, move("import", back)...), "there is no journal here")
	wantText(t, show(2, "cluster", "import", "--data", data), "give --journal")
	wantText(t, show(2, "cluster", "import", url), "one argument too many")
	wantText(t, show(2, "status", "--server", url), "not a server's address")
	wantText(t, show(1, "cluster", "import", "--data", data, "--journal", strings.Replace(url, "me:", "you:", 1)), "refuses the credentials")
	wantText(t, show(0, move("import", data)...), "Imported", "messages 1 to ", "same credentials",
		"serve --data "+data+" --journal "+nats.URL()+" --set cluster.name=prices --set nats.replicas=1\n")

	wantText(t, show(1, "serve", "--data", data, "--listen", nowhere), "a node's copy", "give --journal")
	wantText(t, show(0, "verify", data), "is a node's copy", "Verified")
	wantText(t, show(1, "keys", "create", "admin", "--data", data), "a node's copy", "leave out --data")
	wantText(t, show(1, "restore", "monday.tar", "--data", data), "a node's copy", "ordo cluster import")

	node, address := serve(t, data, onCluster...)
	ordo(t, address, "pub", "Rule/a/b/node", "2")
	if got := numbered(address); len(got) != 2 || len(want) != 1 || got[0] != want[0] {
		t.Fatalf("the cluster has %v, and the single server had %v", got, want)
	}
	want = numbered(address)
	before, err := statusOf(address)
	must(t, err)
	stop(t, node)

	var moved cluster.Moved
	must(t, json.Unmarshal([]byte(ordo(t, nowhere, move("export", back)...)), &moved))
	if moved.Bus != before.Bus || moved.Last < before.SequenceNumber {
		t.Errorf("exported %+v from bus %d at %d", moved, before.Bus, before.SequenceNumber)
	}
	wantText(t, show(1, move("export", back)...), "already holds a single server's bus")
	_, address = serve(t, back)
	if got := numbered(address); !slices.Equal(got, want) {
		t.Errorf("the single server has %v, and the cluster had %v", got, want)
	}
	wantText(t, show(1, append([]string{"serve", "--data", data, "--listen", nowhere}, onCluster...)...), "the bus has moved to a single server")
	wantText(t, show(0, move("export", data)...), "Exported", "serve --data "+data+"\n")

	if all := strings.Join(shown, "") + node.stderr.String(); strings.Contains(all, password) {
		t.Errorf("the password was printed:\n%s", all)
	}
}

func TestCommandsWorkThroughAStandby(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t, natstest.Options{})
	// The wait is long so that a slow machine cannot swap the roles.
	patient := append([]string{"--journal", nats.URL(), "--set", "cluster.takeover-after=1m"}, oneReplica...)
	_, active := serve(t, t.TempDir(), patient...)
	wantMatch(t, seen(t, active, 0, "status"), `^Role +active, with no standby ready to take over$`)
	_, standby := serve(t, t.TempDir(), patient...)

	ordo(t, standby, "apply", "examples/late-flights.yaml")
	ordo(t, standby, "pub", flightTopic, "--file", "examples/flights.csv")
	must(t, settle(active))
	if got := messagesIn(t, ordo(t, standby, "log", "Late")); len(got) != 26 {
		t.Errorf("the log has %d late flights, want 26", len(got))
	}
	wantText(t, ordo(t, standby, "backup", filepath.Join(t.TempDir(), "monday.tar")), `"base":0`)
	// A node leaves the list while it is silent, as on a slow machine it may be.
	awaitStatus(t, standby, `^Role +standby for `+active+`\nNATS +connected to nats-0; nats-0 leads, 1 of 1 replica current(?s:.*)^`+active+` +active +ready +\d+$`)
	wantMatch(t, seen(t, standby, 0, "status", "--origin"), `^default/late-flights +1 +RUNNING`)
}

func TestStatusSaysWhyANodeIsNotReady(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t, natstest.Options{})
	_, address := serve(t, t.TempDir(), append([]string{"--journal", nats.URL()}, oneReplica...)...)
	nats.Stop(0)
	awaitStatus(t, address, `^Role +\w+, not ready: .*NATS.*\nNATS +not connected$`)
}
