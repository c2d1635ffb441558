package trial

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/cli/screen"
)

func TestThePinnedNATSServerIsTheOneThatIsTestedWith(t *testing.T) {
	modules, err := os.ReadFile("../../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	fields := strings.Fields(string(modules))
	if i := slices.Index(fields, natsModule); i < 0 || fields[i+1] != "v"+NATSVersion {
		t.Errorf("go.mod does not require %s v%s", natsModule, NATSVersion)
	}
}

func TestAnotherPortIsTakenOnlyIfNoneWasAskedFor(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	tr := &trial{Options: Options{Port: taken.Addr().(*net.TCPAddr).Port}}
	if _, err := tr.freeAddresses(8); err == nil {
		t.Error("a port that is taken was accepted")
	}
	tr.AnyPort = true
	all, err := tr.freeAddresses(8)
	if slices.Sort(all); err != nil || len(slices.Compact(all)) != 8 || slices.Contains(all, taken.Addr().String()) {
		t.Errorf("got %v, %v", all, err)
	}
}

// staged returns a trial that is under way with no real process, and the events that it has told since last asked.
func staged(t *testing.T) (*trial, func() []event) {
	var stdout bytes.Buffer
	tr := &trial{Options: Options{RestartAfter: time.Second}}
	tr.story = &story{out: screen.New(t.Context(), &stdout, t.Output(), screen.Options{}), trial: tr, begun: true}
	for i := range natsServers {
		tr.nats = append(tr.nats, revive(tr.newMember("nats", i, "")))
	}
	for i := range ordoNodes {
		tr.nodes = append(tr.nodes, revive(tr.newMember("node", i, "")))
	}
	return tr, func() (told []event) {
		if err := tr.story.out.Flush(); err != nil {
			t.Fatal(err)
		}
		for lines := json.NewDecoder(&stdout); lines.More(); {
			var e event
			if err := lines.Decode(&e); err != nil {
				t.Fatal(err)
			}
			told = append(told, e)
		}
		return told
	}
}

func revive(m *member) *member {
	m.child = &child{Cmd: &exec.Cmd{Process: &os.Process{Pid: 1}, ProcessState: new(os.ProcessState)}, member: m}
	m.state, m.restartAt = starting, time.Time{}
	return m
}

func TestATakeoverIsTimedFromTheDeathAndBlipsAreNotTold(t *testing.T) {
	tr, told := staged(t)
	first, second, start := tr.nodes[0].child, tr.nodes[1].child, time.Now()
	at := func(millis int) time.Time { return start.Add(time.Duration(millis) * time.Millisecond) }
	tr.see(sighting{child: first, at: at(0), state: active})
	tr.see(sighting{child: second, at: at(0), state: standby})
	told()

	first.endedAt = at(40)
	if err := tr.bury(first); err != nil {
		t.Fatal(err)
	}
	tr.see(sighting{child: first, at: at(41), state: active}) // an answer that was on its way
	tr.see(sighting{child: second, asked: at(999), at: at(1000), state: unready})
	tr.see(sighting{child: second, at: at(1140), state: active})
	if got := told(); len(got) != 2 || got[0].Event != "died" || got[1].Name != "node-2" || got[1].Previous != "node-1" || got[1].GapMs != 1100 {
		t.Errorf("a takeover was told as %+v", got)
	}

	for millis := 2000; millis < 4000; millis += 100 {
		tr.see(sighting{child: second, asked: at(millis - 1), at: at(millis), state: unready, problem: "no quorum"})
	}
	if got := told(); len(got) != 1 || got[0].Event != "unready" || got[0].Cause != "no quorum" {
		t.Errorf("an outage was told as %+v", got)
	}
}

func TestRestartsAreBoundedAndTheTrialEndsWithItsQuorum(t *testing.T) {
	tr, told := staged(t)
	for i, m := range tr.nats[:2] {
		m.restarts = MostRestarts - 1
		if err := tr.bury(m.child); err != nil || !*told()[0].Restart {
			t.Fatalf("%s was not to have its last restart: %v", m.name, err)
		}
		revive(m).restarts++
		if err := tr.bury(m.child); (err != nil) != (i == 1) || *told()[0].Restart {
			t.Fatalf("with %d servers down for good: %v", i+1, err)
		}
	}
}

func TestNodesGetSettingsAsVariablesButNoOtherClustersSecrets(t *testing.T) {
	tr, _ := staged(t)
	tr.Environment = []string{"HOME=/h", "ORDO_DATA=/var/lib/ordo", "ORDO_CONFIG=a.yaml", "ORDO_CACHE_TTL=1h", "ORDO_VAR_A=1", "ORDO_TLS_KEY_FILE=k"}
	tr.Settings = map[string]string{"cache.ttl": "2h", "http.allowed-hosts": "", "tls.key-file": "k", "nats.password": "secret"}
	environment, args := tr.nodeSettings()
	if got, want := strings.Join(append(environment, args...), " "), "HOME=/h ORDO_VAR_A=1 ORDO_CACHE_TTL=2h --set http.allowed-hosts="; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
