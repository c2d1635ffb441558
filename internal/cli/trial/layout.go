package trial

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/settings"
)

const (
	loopback = "127.0.0.1"
	// marker is the file by which a trial's folder is known.
	marker = "nats-1.conf"

	// Ports come from below the range that systems hand out, so that no connection takes a dead member's before it is back.
	lowestPort, portRange = 10000, 10000
	mostPortTries         = 200
)

const natsConfig = `# Written at each start of "ordo cluster trial".
server_name: %s
listen: %q
jetstream {
  store_dir: %[1]q
  sync_interval: %[3]q
}
cluster {
  name: ordo-trial
  listen: %q
  routes: ["%s"]
}
`

// takeFolder makes t.Folder this trial's alone until release.
func (t *trial) takeFolder() (release func() error, err error) {
	if t.Folder == "" {
		if t.Folder, err = os.MkdirTemp("", "ordo-trial-"); err != nil {
			return nil, problem.New(problem.Storage, "cannot make a temporary folder: %w", err).Fix("give --data FOLDER")
		}
		t.Folder, err = filepath.Abs(t.Folder)
		return func() error { return os.RemoveAll(t.Folder) }, err
	}
	// Owning a folder puts a lock file in it, so one that is not ours to use is refused first.
	names, _ := disk.Visit(t.Folder).List() // Own reports a folder that cannot be used
	names = slices.DeleteFunc(names, func(name string) bool { return name == disk.LockName })
	if t.story.resumed = slices.Contains(names, marker); len(names) > 0 && !t.story.resumed {
		return nil, problem.New(problem.Conflict, "the folder is neither empty nor an earlier trial's").In("%s", t.Folder).Fix("name a new one")
	}
	folder, err := disk.Own(t.Folder)
	if err != nil {
		return nil, err
	}
	if t.Folder, err = filepath.Abs(t.Folder); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder.Close, nil
}

// layOut gives each member its address, its files and its command.
func (t *trial) layOut() error {
	self, err := os.Executable()
	if err != nil {
		return problem.New(problem.Internal, "this program cannot find its own file: %w", err)
	}
	addresses, err := t.freeAddresses(ordoNodes + 2*natsServers)
	if err != nil {
		return err
	}
	nodes, clients, peers := addresses[:ordoNodes], addresses[ordoNodes:][:natsServers], addresses[ordoNodes+natsServers:]
	sync := "1s"
	if t.SyncAlways {
		sync = "always"
	}
	for i, address := range clients {
		m := t.newMember("nats", i, address)
		m.program, m.args, m.environment = t.NATSServer, []string{"--config", m.name + ".conf"}, t.Environment
		routes := "nats://" + strings.Join(slices.Delete(slices.Clone(peers), i, i+1), `", "nats://`)
		err = cmp.Or(err, os.WriteFile(filepath.Join(t.Folder, m.name+".conf"), fmt.Appendf(nil, natsConfig, m.name, address, sync, peers[i], routes), 0o600))
		t.nats = append(t.nats, m)
	}
	environment, args := t.nodeSettings()
	for i, address := range nodes {
		m := t.newMember("node", i, address)
		m.isNode, m.program, m.environment = true, self, environment
		m.args = append([]string{"serve", "--journal", t.journal(), "--data", filepath.Join(t.Folder, m.name), "--listen", address}, args...)
		t.nodes = append(t.nodes, m)
	}
	for _, m := range t.members() {
		if removal := os.Remove(m.log); !errors.Is(removal, fs.ErrNotExist) {
			err = cmp.Or(err, removal)
		}
	}
	if err != nil {
		return problem.New(problem.Storage, "cannot be written to: %w", err).In("%s", t.Folder).Fix("make room, or give another as --data")
	}
	return nil
}

func (t *trial) newMember(kind string, index int, address string) *member {
	name := kind + "-" + strconv.Itoa(index+1)
	return &member{name: name, address: address, log: filepath.Join(t.Folder, name+".log")}
}

// journal is what a node takes as --journal.
func (t *trial) journal() string { return "nats://" + addressesOf(t.nats) }

func addressesOf(members []*member) string {
	var all []string
	for _, m := range members {
		all = append(all, m.address)
	}
	return strings.Join(all, ",")
}

// freeAddresses returns addresses that nobody listens on. The first has t.Port if it can.
func (t *trial) freeAddresses(count int) (all []string, err error) {
	try := func(port int) error {
		address := net.JoinHostPort(loopback, strconv.Itoa(port))
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		if !slices.Contains(all, address) {
			all = append(all, address)
		}
		return listener.Close()
	}
	if t.Port != 0 {
		if err := try(t.Port); err != nil && !t.AnyPort {
			return nil, problem.New(problem.Unavailable, "cannot listen on port %d: %w", t.Port, rootCause(err)).In("--port").Fix("choose another, or 0 for any")
		}
	}
	first := rand.IntN(portRange)
	for i := 0; len(all) < count; i++ {
		if i == mostPortTries {
			return nil, problem.New(problem.Unavailable, "no free port was found: %w", err).In(loopback).Fix("check that this program may listen on loopback")
		}
		err = cmp.Or(try(lowestPort+(first+i)%portRange), err)
	}
	return all, nil
}

// nodeSettings hands the trial's settings to a node as variables, since anyone may read a command line.
func (t *trial) nodeSettings() (environment, args []string) {
	resolved := map[string]bool{"ORDO_CONFIG": true}
	for _, name := range settings.FlagKeys {
		resolved[settings.Variable(name)] = true
	}
	for _, key := range settings.Keys {
		resolved[settings.Variable(key.Name)] = true
	}
	environment = slices.DeleteFunc(slices.Clone(t.Environment), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return resolved[name]
	})
	for _, key := range slices.Sorted(maps.Keys(t.Settings)) {
		switch value := t.Settings[key]; {
		case strings.HasPrefix(key, "nats."), strings.HasPrefix(key, "tls."), key == "cluster.advertise", key == "cluster.tls-ca":
			t.story.out.Warn(problem.New(problem.Usage, "the trial makes its own connections, and leaves this setting out").In("%s", key))
		case value == "": // an empty variable counts as unset
			args = append(args, "--set", key+"=")
		default:
			environment = append(environment, settings.Variable(key)+"="+value)
		}
	}
	return environment, args
}
