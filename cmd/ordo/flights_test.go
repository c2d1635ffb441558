package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/cli/publish"
	"github.com/ordo-bus/ordo/message"
)

const flightTopic = "Flight/bts/${payload.origin}/${payload.destination}"

type flight struct {
	Date        string `json:"date"`
	Delay       int64  `json:"delay"`
	Origin      string `json:"origin"`
	Destination string `json:"destination"`
}

func (f flight) route() string { return f.Origin + "/" + f.Destination }

// flights is a file that holds a JSON array of them.
type flights struct {
	path string
	rows []flight
}

func realFlights(t *testing.T) flights {
	path, err := filepath.Abs(filepath.Join(checkout, "../shared/data/flights-20k.json"))
	must(t, err)
	text, err := os.ReadFile(path)
	if os.IsNotExist(err) && os.Getenv("CI") != "true" {
		t.Skipf("the real flights are not part of the repository, and %s is absent", path)
	}
	must(t, err)
	f := flights{path: path}
	must(t, json.Unmarshal(text, &f.rows))
	return f
}

func madeUpFlights(t *testing.T) (f flights) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 6000 {
		airport := func() string { return fmt.Sprintf("A%02d", random.IntN(30)) }
		f.rows = append(f.rows, flight{fmt.Sprint("minute ", i), random.Int64N(100) - 25, airport(), airport()})
	}
	text, err := json.Marshal(f.rows)
	must(t, err)
	f.path = writeFile(t, "flights.json", string(text))
	return f
}

// trial is the main job, with something killed each time the journal passes one of some points.
type trial struct {
	serveFlags, pubFlags []string
	seed                 uint64
	kills                int
	killServer, killPub  bool
}

// run returns how many routes are cached and how many flights were late, having checked each against the file.
func (tr trial) run(t *testing.T, input flights) (routes, late int) {
	data := t.TempDir()
	server, address := serve(t, data, tr.serveFlags...)
	ordo(t, address, "apply", "examples/late-flights.yaml")
	gate, steady := newTurnstile(t, address, make(chan chan struct{})), newTurnstile(t, address, nil)
	watcher := prepare(t, steady.address, "sub", "Flight", "--from", "1", "--count", fmt.Sprint(len(input.rows))).start()
	await(t, "the subscriber", func() bool { return hasSubscriber(t, address, "cli") })

	random := rand.New(rand.NewPCG(tr.seed, 0))
	points := make([]uint64, tr.kills)
	for i := range points {
		points[i] = 10 + random.Uint64N(uint64(len(input.rows))*9/10)
	}
	slices.Sort(points)
	args := append([]string{"pub", flightTopic, "--file", input.path}, tr.pubFlags...)
	pub := prepare(t, gate.address, args...).start()
	for running := true; running; {
		select {
		case <-pub.ended:
			running = false
		case turn := <-gate.turns:
			status, err := statusOf(address)
			if must(t, err); len(points) > 0 && status.SequenceNumber >= points[0] {
				if points = points[1:]; tr.killPub {
					pub.kill()
				}
				if tr.killServer {
					server.kill()
					var next string
					server, next = serve(t, data, tr.serveFlags...)
					address = next
					gate.server.Store(&next)
					steady.server.Store(&next)
				}
				if tr.killPub {
					pub = prepare(t, gate.address, args...).start()
				}
			}
			close(turn)
		}
	}
	var summary publish.Summary
	must(t, json.Unmarshal([]byte(pub.exits(0)), &summary))
	if len(points) > 0 {
		t.Fatalf("pub ended before the kills at %v", points)
	}
	must(t, settle(address))
	journal := messagesIn(t, ordo(t, address, "log", "Flight"))
	wantRows(t, "log", journal, input.rows)
	wantRows(t, "sub", messagesIn(t, watcher.exits(0)), input.rows)
	if want := (publish.Summary{Count: uint64(len(journal)), First: number(journal[0]), Last: number(journal[len(journal)-1])}); summary != want {
		t.Errorf("pub printed %+v, want %+v", summary, want)
	}
	return checkCache(t, address, journal, input.rows), checkLate(t, address, journal, input.rows)
}

func hasSubscriber(t *testing.T, address, application string) bool {
	status, err := statusOf(address)
	must(t, err)
	for _, s := range status.Subscribers {
		if strings.HasPrefix(s.Name, application) {
			return true
		}
	}
	return false
}

func number(m message.Message) uint64 { return m.Header().SequenceNumber }

func flightIn(t *testing.T, m message.Message) (f flight) {
	must(t, m.Payload().Decode(&f))
	return f
}

func wantRows(t *testing.T, command string, got []message.Message, rows []flight) {
	if len(got) != len(rows) {
		t.Fatalf("%s has %d flights, want %d", command, len(got), len(rows))
	}
	for i, m := range got {
		if flightIn(t, m) != rows[i] || m.Topic().String() != "Flight/bts/"+rows[i].route() {
			t.Fatalf("%s has %v for row %d, want %v", command, m, i+1, rows[i])
		}
	}
}

func checkCache(t *testing.T, address string, journal []message.Message, rows []flight) int {
	last := map[string]int{}
	for i, row := range rows {
		last["Flight/bts/"+row.route()] = i
	}
	cached := messagesIn(t, ordo(t, address, "get", "Flight"))
	for _, m := range cached {
		i, found := last[m.Topic().String()]
		if !found || number(m) != number(journal[i]) || flightIn(t, m) != rows[i] || m.Header().MessageType != message.Cached {
			t.Fatalf("%v is not its route's last flight, CACHED, once", m)
		}
		delete(last, m.Topic().String())
	}
	if len(last) > 0 {
		t.Errorf("%d routes are not in the cache", len(last))
	}
	return len(cached)
}

func checkLate(t *testing.T, address string, journal []message.Message, rows []flight) int {
	alerts := messagesIn(t, ordo(t, address, "log", "Late"))
	count := 0
	for i, row := range rows {
		if row.Delay < 60 {
			continue
		}
		if count == len(alerts) {
			t.Fatalf("the alerts end before row %d", i+1)
		}
		m := alerts[count]
		if count++; flightIn(t, m) != row || m.Header().CauseSequenceNumber != number(journal[i]) || m.Topic().String() != "Late/ops/"+row.route() {
			t.Fatalf("alert %d is %v, want that of %v", count, m, journal[i])
		}
	}
	if count != len(alerts) {
		t.Errorf("there are %d alerts for %d late flights", len(alerts), count)
	}
	return count
}

func trials() map[string]trial {
	all := map[string]trial{"undisturbed": {}}
	for i, mode := range []string{"always", "interval"} {
		all["server killed, sync "+mode] = trial{serveFlags: []string{"--sync", mode}, seed: uint64(i), kills: 5, killServer: true}
	}
	return all
}

func TestMainJobOnRealFlights(t *testing.T) {
	t.Parallel()
	input := realFlights(t)
	for name, tr := range trials() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if routes, late := tr.run(t, input); routes != 2977 || late != 1108 {
				t.Errorf("got %d routes and %d late flights, want 2977 and 1108", routes, late)
			}
		})
	}
}

func TestMainJobOnMadeUpFlights(t *testing.T) {
	t.Parallel()
	input, all := madeUpFlights(t), trials()
	// A low limit makes many batches, and so many places to be killed between.
	small, key := []string{"--set", "bus.max-message-bytes=32KiB"}, []string{"--idempotency-key", "k"}
	all["with a key, server killed"] = trial{serveFlags: small, pubFlags: key, seed: 2, kills: 4, killServer: true}
	all["with a key, pub killed"] = trial{serveFlags: small, pubFlags: key, seed: 3, kills: 6, killPub: true}
	all["with a key, both killed"] = trial{serveFlags: small, pubFlags: key, seed: 4, kills: 4, killServer: true, killPub: true}
	for name, tr := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if routes, late := tr.run(t, input); routes == 0 || late == 0 {
				t.Errorf("got %d routes and %d late flights", routes, late)
			}
		})
	}
}
