package journal_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ordo-bus/ordo/internal/disk"
	"github.com/ordo-bus/ordo/internal/journal"
	"github.com/ordo-bus/ordo/internal/natsjournal"
	"github.com/ordo-bus/ordo/internal/natstest"
)

const (
	patience     = 90 * time.Second
	smallPayload = 4 << 10
)

// kept is a journal of either kind, as the contract has it.
type kept interface {
	appender
	// readable returns the journal to read from, and its folder. A restart replaces them.
	readable() (*journal.Journal, disk.Folder)
	trim(base journal.Tip)
	// bytes returns the size of what survives a restart.
	bytes() int64
	restart()
}

// onEachKind runs a test against the file journal and against JetStream.
func onEachKind(t *testing.T, segmentBytes int64, test func(*testing.T, kept)) {
	t.Parallel()
	options := with(func(o *journal.Options) { o.Lazy, o.SegmentBytes = true, segmentBytes })
	for name, begin := range map[string]func(*testing.T) kept{
		"files":                              func(t *testing.T) kept { return newOnFiles(t, options) },
		"JetStream":                          func(t *testing.T) kept { return newOnStream(t, options, 0) },
		"JetStream with a small max_payload": func(t *testing.T) kept { return newOnStream(t, options, smallPayload) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, begin(t))
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type onFiles struct {
	*journal.Journal
	t       *testing.T
	folder  disk.Folder
	options journal.Options
}

func newOnFiles(t *testing.T, options journal.Options) *onFiles {
	f := &onFiles{t: t, folder: realFolder(t), options: options}
	f.Journal = open(t, f.folder, options)
	t.Cleanup(func() { f.Close() })
	return f
}

func (f *onFiles) readable() (*journal.Journal, disk.Folder) { return f.Journal, f.folder }

func (f *onFiles) trim(base journal.Tip) {
	f.options.Base = base
	f.Trim(base)
	check(f.t, f.Sweep())
}

func (f *onFiles) bytes() int64 { return f.Size() }

func (f *onFiles) restart() {
	check(f.t, f.Close())
	f.Journal = open(f.t, f.folder, f.options)
}

// onStream writes to the stream alone, and is read from a copy that follows the stream, as a standby's
// does. So all that is read has been through NATS. Each start has an empty folder, and remembers nothing.
type onStream struct {
	t       *testing.T
	url     string
	options journal.Options

	stream *natsjournal.Journal
	writer *natsjournal.Writer
	reader *natsjournal.Reader
	copy   *journal.Journal
	folder disk.Folder
}

// standIn is stored as a base. Its filling makes it span several messages.
type standIn struct {
	Tip     journal.Tip
	Filling []byte
}

func newOnStream(t *testing.T, options journal.Options, maxPayload int32) *onStream {
	nats := natstest.Start(t, natstest.Options{Configure: func(o *server.Options) { o.MaxPayload = maxPayload }})
	options.Copy = true
	s := &onStream{t: t, url: nats.URL(), options: options}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *onStream) start() {
	t, ctx := s.t, s.t.Context()
	var err error
	s.stream, err = natsjournal.Open(ctx, natsjournal.Options{URL: s.url, Name: "ordo", Replicas: 1, Lease: 30 * time.Second}, true)
	check(t, err)
	end, err := s.stream.End(ctx)
	check(t, err)
	end.Bus = cmp.Or(end.Bus, journal.NewBus())
	options := s.options
	options.Base, s.folder = s.newestBase(end.Bus), realFolder(t)
	check(t, journal.Create(s.folder, end.Bus, options.Base))
	s.copy, s.reader = open(t, s.folder, options), s.stream.Read(end.Bus, options.Base)
	check(t, s.copyThrough(end.Tip))
	s.writer, err = s.stream.Claim(ctx, end, natsjournal.Term{})
	check(t, err)
}

func (s *onStream) newestBase(bus uint64) journal.Tip {
	bases, err := s.stream.Bases(s.t.Context(), false)
	check(s.t, err)
	defer bases.Close()
	all, err := bases.List(s.t.Context(), bus)
	if check(s.t, err); len(all) == 0 {
		return journal.Tip{}
	}
	var fetched bytes.Buffer
	var base standIn
	check(s.t, bases.Fetch(s.t.Context(), all[0], &fetched))
	check(s.t, json.Unmarshal(fetched.Bytes(), &base))
	return base.Tip
}

func (s *onStream) copyThrough(tip journal.Tip) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	for s.copy.Tip() != tip {
		draft, err := s.reader.Next(ctx)
		if draft != nil {
			_, err = s.copy.Append(draft)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (s *onStream) stop() {
	check(s.t, s.writer.Resign())
	s.writer.Close()
	s.reader.Close()
	s.stream.Close()
	check(s.t, s.copy.Close())
}

func (s *onStream) Tip() journal.Tip { return s.copy.Tip() }

func (s *onStream) Append(d *journal.Draft) (journal.Batch, error) {
	batch := d.After(s.Tip())
	if err := s.writer.Append(batch); err != nil {
		return batch, err
	}
	return batch, s.copyThrough(batch.Tip)
}

func (s *onStream) readable() (*journal.Journal, disk.Folder) { return s.copy, s.folder }

func (s *onStream) trim(base journal.Tip) {
	contents, err := json.Marshal(standIn{base, make([]byte, 3*smallPayload)})
	check(s.t, err)
	check(s.t, s.writer.StoreBase(s.t.Context(), base, bytes.NewReader(contents)))
	s.copy.Trim(base)
	check(s.t, s.copy.Sweep())
}

func (s *onStream) bytes() int64 {
	js, err := jetstream.New(s.stream.Conn())
	check(s.t, err)
	stream, err := js.Stream(s.t.Context(), "ordo")
	check(s.t, err)
	return int64(stream.CachedInfo().State.Bytes)
}

func (s *onStream) restart() {
	s.stop()
	s.start()
}
