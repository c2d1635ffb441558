package rows

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ordo-bus/ordo/internal/problem"
)

func mustRead(t testing.TB, input io.Reader) *Reader {
	t.Helper()
	r, err := NewReader(t.Context(), "in", input, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

// feed is a pipe that fails the test where a real one would block.
type feed struct {
	t       *testing.T
	written string
}

func (f *feed) Read(p []byte) (int, error) {
	if f.written == "" {
		f.t.Fatal("the reader waited for input that it did not need")
	}
	n := copy(p, f.written)
	f.written = f.written[n:]
	return n, nil
}

func TestLiveRowsNeverWait(t *testing.T) {
	input := &feed{t, "{}\n"}
	r := mustRead(t, input)
	if !r.Live() {
		t.Error("JSON Lines from a pipe are not live")
	}
	for _, step := range []struct {
		write, row string
		buffered   bool
	}{
		{"", "{}", false},
		{"{\"é\":1}\n{\"b\":2}\n{\n \"c\":", `{"é":1}`, true},
		{"", `{"b":2}`, false},
		{" 3\n}", `{"c":3}`, false},
		{"\n7\n\n", "7", false},
	} {
		input.written += step.write
		row, err := r.Next()
		if err != nil || row.Payload.String() != step.row || r.Buffered() != step.buffered {
			t.Fatalf("got %s, %v, buffered %t; want %+v", row.Payload, err, r.Buffered(), step)
		}
	}
	input.written = "{\"a\":oops}\n"
	if _, err := r.Next(); !problem.Has(err, problem.InvalidFile) {
		t.Errorf("got %v for a bad row", err)
	}
}

func TestWhatIsLive(t *testing.T) {
	for name, c := range map[string]struct {
		input io.Reader
		live  bool
	}{
		"numbers from a pipe": {&feed{t, "1\n"}, true},
		"UTF-16 from a pipe":  {&feed{t, "\xff\xfe{\x00}\x00\n\x00"}, true},
		"lines from a file":   {strings.NewReader("{}\n"), false},
		"array from a pipe":   {pipe("[{}]"), false},
		"CSV from a pipe":     {pipe("a,b\n1,2\n"), false},
	} {
		r := mustRead(t, c.input)
		if _, err := r.Next(); err != nil || r.Live() != c.live {
			t.Errorf("%s: live is %t, error %v", name, r.Live(), err)
		}
	}
}

func TestCheckRewinds(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	want := lines(`{"a":1,"b":2}`, `{"a":3,"b":4}`)
	for _, text := range []string{want, `[{"a":1,"b":2},{"a":3,"b":4}]`, "a,b\n1,2\n3,4\n"} {
		for _, input := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(pipe(text))} {
			r := mustRead(t, input)
			var seen []string
			count, err := r.Check(func(row Row) error {
				seen = append(seen, row.Payload.String())
				return nil
			})
			if count != 2 || err != nil || lines(seen...) != want {
				t.Fatalf("%q: checked %d rows, %q, %v", text, count, seen, err)
			}
			if read, size := r.Progress(); read != 0 || size != int64(len(text)) || r.Live() || !r.Buffered() {
				t.Errorf("%q: after the check, %d of %d bytes, live %t", text, read, size, r.Live())
			}
			if got := drain(r); got.err != nil || lines(got.rows...) != want {
				t.Errorf("%q: the second pass gave %q, %v", text, got.rows, got.err)
			}
			if read, size := r.Progress(); read != size {
				t.Errorf("%q: ended at %d of %d bytes", text, read, size)
			}
			if err := r.Close(); err != nil {
				t.Error(err)
			}
		}
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left behind %v, %v", left, err)
	}
}

func TestCheckPlacesTheCallersError(t *testing.T) {
	refused := problem.New(problem.InvalidTopic, "the id is empty").Fix("fill it in")
	for text, want := range map[string]string{
		"{}\n\n{}\n": "in:3: the id is empty; fill it in",
		"[{},{}]":    "in:1: row 2: the id is empty; fill it in",
	} {
		_, err := mustRead(t, strings.NewReader(text)).Check(func(row Row) error {
			if row.Number == 2 {
				return refused
			}
			return nil
		})
		if !problem.Has(err, problem.InvalidTopic) || !errors.Is(err, refused) || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFileThatChangesAfterItsCheck(t *testing.T) {
	for name, c := range map[string]struct{ after, rows, failure string }{
		"grown":     {after: "a,b\n1,2\nbroken", rows: `{"a":1,"b":2}`},
		"shrunk":    {after: "a,b\n", failure: "shrank"},
		"rewritten": {after: "a,b\n1,x\n", failure: "changed"},
	} {
		path := filepath.Join(t.TempDir(), "rows.csv")
		if err := os.WriteFile(path, []byte("a,b\n1,2\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		r, err := Open(t.Context(), path, nil, Options{})
		if err != nil {
			t.Fatal(err)
		}
		_, err = r.Check(nil)
		if err := errors.Join(err, os.WriteFile(path, []byte(c.after), 0o600)); err != nil {
			t.Fatal(err)
		}
		got := drain(r)
		r.Close()
		if lines(got.rows...) != c.rows || (got.err == nil) != (c.failure == "") || (got.err != nil && !strings.Contains(got.err.Error(), c.failure)) {
			t.Errorf("%s: got %q, %v", name, got.rows, got.err)
		}
	}
}

func TestStandardInputStartsWhereItStands(t *testing.T) {
	stdin := strings.NewReader("taken by the shell\n{}\n")
	if _, err := stdin.Seek(19, io.SeekStart); err != nil {
		t.Fatal(err)
	}
	r, err := Open(t.Context(), "-", stdin, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := drain(r); got.err != nil || lines(got.rows...) != "{}" {
		t.Errorf("got %q, %v", got.rows, got.err)
	}
}

func TestUnreadableInput(t *testing.T) {
	folder := t.TempDir()
	if _, err := Open(t.Context(), filepath.Join(folder, "none"), nil, Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := Open(t.Context(), folder, nil, Options{}); !problem.Has(err, problem.InvalidFile) {
		t.Errorf("a folder gave %v", err)
	}
	broken := errors.New("cable pulled")
	for text, rows := range map[string]int{"{}\n12": 1, "[{},": 1, "a,b\n1,2\n": 0} {
		got := readAll(t, io.MultiReader(pipe(text), iotest.ErrReader(broken)), Options{})
		if !errors.Is(got.err, broken) || len(got.rows) != rows {
			t.Errorf("%q gave %q, %v", text, got.rows, got.err)
		}
	}
}

// endless repeats a text, and counts what was taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) {
		n += copy(p[n:], e.text[(e.taken+n)%len(e.text):])
	}
	e.taken += n
	return n, nil
}

func TestCancellingStopsACheck(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, err := NewReader(ctx, "in", io.LimitReader(&endless{text: "{}\n"}, 1<<20), Options{})
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := r.Check(nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestLimitsRefuseQuickly(t *testing.T) {
	for _, c := range []struct {
		start, repeated, cause string
		mostTaken              int
	}{
		{`{"a":`, "[", "deeper than 512", 1 << 20},
		{`{"a":"`, "xxxxxxxxxxxxxxxx", "64 MiB", 65 << 20},
		{"{\"a\":[\n", "{\"b\":1}\n", "cut short", 1 << 20},
	} {
		tail := &endless{text: c.repeated}
		got := readAll(t, io.MultiReader(pipe(c.start), tail), Options{})
		if got.err == nil || !strings.Contains(got.err.Error(), c.cause) || tail.taken > c.mostTaken {
			t.Errorf("%s...: got %v after %d bytes", c.start, got.err, tail.taken)
		}
	}
}

func TestMemoryDoesNotGrowWithTheInput(t *testing.T) {
	const count, mostGrowth = 100_000, 6 << 20 // of 10 MB and more
	liveBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for name, shape := range shapes {
		before := liveBytes()
		r := mustRead(t, shape.stream(count))
		_, err := r.Check(func(row Row) error {
			if row.Number == count {
				if grown := liveBytes() - before; grown > mostGrowth {
					t.Errorf("%s: holds %d bytes at the last row", name, grown)
				}
			}
			return nil
		})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
