package server_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/disk/disktest"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/internal/standin"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBrokenDisk = errors.New("the disk is broken")

// site is a server on a folder in memory, at an address that outlasts its restarts.
type site struct {
	*server.Server
	t       *testing.T
	ctx     context.Context
	options server.Options
	folder  *disktest.Folder
	proxy   *st.Proxy
	client  *client.Client
}

func newSite(t *testing.T, options server.Options) *site {
	s := &site{t: t, ctx: st.Context(t), options: st.Journaled(t, options), proxy: st.NewProxy(t, "")}
	t.Cleanup(func() { _ = s.Close() }) // after the clients, which would wait for it
	s.startOn(disktest.New())
	s.client = s.connect("app")
	return s
}

func (s *site) startOn(folder *disktest.Folder) {
	s.t.Helper()
	next, err := server.Start(standin.With(s.ctx, standin.Machine{Folder: folder}), s.options)
	st.Check(s.t, err)
	s.Server, s.folder = next, folder
	s.proxy.Point(next.Addr())
}

func (s *site) connect(application string) *client.Client {
	return st.Connect(s.t, s.proxy.Addr(), application)
}

func (s *site) restart() {
	s.t.Helper()
	s.proxy.Point("")
	st.Check(s.t, s.Close())
	if st.OnNATS {
		s.folder = disktest.New()
	}
	s.startOn(s.folder)
}

// breakAfter lets the disk do some more writes and syncs, and fails all the rest.
// To the folder that is the same as the process ending there.
func (s *site) breakAfter(operations int) {
	var done atomic.Int64
	s.folder.Intercept(func(_, _ string) error {
		if done.Add(1) > int64(operations) {
			return errBrokenDisk
		}
		return nil
	})
}

func (s *site) folderBytes() (bytes int64) {
	names, _ := s.folder.List()
	for _, name := range names {
		if file, err := s.folder.Open(name); err == nil {
			size, _ := file.Size()
			bytes += size
		}
	}
	return bytes
}

func (s *site) hasStopped() bool {
	select {
	case <-s.Done():
		return true
	default:
		return false
	}
}

// stopDead ends the server with nothing more written.
func (s *site) stopDead() {
	s.proxy.Point("")
	s.breakAfter(0)
	_ = s.Close() // it reports the broken disk
}

// crashes names the ways that a folder is left when its server stops dead.
var crashes = map[string]func(*disktest.Folder, *rand.Rand) *disktest.Folder{
	"killed":    func(f *disktest.Folder, _ *rand.Rand) *disktest.Folder { return f.Killed() },
	"power cut": (*disktest.Folder).PowerCut,
}

// crashUntil crashes and restarts the server at seeded points until the work
// is done, and returns how often it did.
func (s *site) crashUntil(crash string, random *rand.Rand, done func() bool) (count int) {
	for ; ; count++ {
		s.breakAfter(random.IntN(20))
		var finished bool
		st.Eventually(s.t, "the server crashes or the work is done", func() bool {
			finished = done()
			return finished || s.hasStopped()
		})
		s.stopDead()
		if s.startOn(crashes[crash](s.folder, random)); finished {
			return count
		}
	}
}

func (s *site) publish(topic, format string, args ...any) uint64 {
	s.t.Helper()
	return st.Publish(s.t, s.client, st.JSON(topic, format, args...))
}

// publishAfterLoss is publish for a client whose publisher a power cut may have taken.
func (s *site) publishAfterLoss(topic, payload string) uint64 {
	s.t.Helper()
	ack, err := s.client.Publish(s.ctx, st.JSON(topic, "%s", payload))
	if errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOutcomeUnknown) {
		return s.publish(topic, "%s", payload)
	}
	st.Check(s.t, err)
	return ack.Last
}

func (s *site) log(filters ...string) []message.Message {
	s.t.Helper()
	return st.Log(s.t, s.client, filters...)
}

func lines(messages []message.Message) []string { return st.Map(messages, st.Line) }

func number(m message.Message) uint64 { return m.Header().SequenceNumber }

func cause(m message.Message) uint64 { return m.Header().CauseSequenceNumber }
