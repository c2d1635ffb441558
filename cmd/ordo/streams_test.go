package main

import (
	"io"
	"os"
	"strings"
	"testing"
)

// piped starts a command whose standard input is the returned pipe.
func piped(t *testing.T, address string, args ...string) (*process, *os.File) {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _ = writer.Close() })
	p := prepare(t, address, args...)
	p.Stdin = reader
	p.start()
	must(t, reader.Close())
	return p, writer
}

func send(t *testing.T, to io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(to, text)
	must(t, err)
}

func awaitText(t *testing.T, in *buffer, text string) {
	t.Helper()
	if !eventually(func() bool { return strings.Contains(in.String(), text) }) {
		t.Fatalf("gave up waiting for %q in:\n%s", text, in)
	}
}

func TestRowsFromAPipeGoOutAsTheyArrive(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"pipelined": nil, "with a key": {"--idempotency-key", "k"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, address := serve(t, t.TempDir())
			sub := prepare(t, address, "sub", "Tick").start()
			pub, rows := piped(t, address, append([]string{"pub", "Tick/a/b/${payload.n}", "--file", "-"}, flags...)...)
			for _, row := range []string{`{"n":1}`, `{"n":2}`} {
				send(t, rows, row+"\n")
				awaitText(t, &sub.stdout, `"payload":`+row)
			}
			send(t, rows, "{\"n\":3}\n{\"m\":4}\n{\"n\":5}\n")
			pub.exits(2)
			wantText(t, pub.stderr.String(), "stdin:4: ", "3 rows went out")
			if got := len(messagesIn(t, ordo(t, address, "log"))); got != 3 {
				t.Errorf("the journal has %d rows, want 3", got)
			}
		})
	}
}

func TestARefusalEndsPubWhileItsPipeIsQuiet(t *testing.T) {
	t.Parallel()
	_, address := serve(t, t.TempDir())
	pub, rows := piped(t, address, "pub", "Tick/a/b/c", "--file", "-", "--cause", "999")
	send(t, rows, "{}\n")
	pub.exits(1)
	wantText(t, pub.stderr.String(), "stdin:1: ", "999 is not an earlier message", "no rows went out")
}

func TestAnOutageLongerThanTheTimeoutFails(t *testing.T) {
	t.Parallel()
	server, address := serve(t, t.TempDir())
	gate := newTurnstile(t, address, nil)
	sub := prepare(t, gate.address, "sub", "Tick", "--timeout", "200ms").start()
	pub, rows := piped(t, gate.address, "pub", "Tick/a/b/c", "--file", "-", "--timeout", "200ms")
	send(t, rows, "{\"n\":1}\n")
	awaitText(t, &sub.stdout, `{"n":1}`)
	gone := nowhere
	gate.server.Store(&gone)
	server.kill()
	send(t, rows, "{\"n\":2}\n")
	sub.exits(1)
	wantText(t, sub.stderr.String(), gate.address, "200ms")
	pub.exits(1)
	wantText(t, pub.stderr.String(), "went out")
}

func TestDemoEndsByItselfWhenPipedAndCleansUp(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	demo := prepare(t, nowhere, "demo", "--listen", "127.0.0.1:0")
	demo.Env = append(demo.Env, "TMPDIR="+temporary, "TMP="+temporary)
	flights, late := map[uint64]bool{}, 0
	for _, m := range messagesIn(t, demo.start().exits(0)) {
		if m.Topic().Type == "Flight" {
			flights[number(m)] = flightIn(t, m).Delay >= 60
		} else if late++; !flights[m.Header().CauseSequenceNumber] {
			t.Errorf("%v was not caused by a late flight", m)
		}
	}
	if late == 0 {
		t.Errorf("none of %d flights was late", len(flights))
	}
	wantEmpty(t, temporary)
}

func wantEmpty(t *testing.T, folder string) {
	t.Helper()
	left, err := os.ReadDir(folder)
	if must(t, err); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
