//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/creack/pty"
)

// terminal is a command with standard output and standard error on a pseudo-terminal.
type terminal struct {
	*process
	shown   buffer
	drained chan struct{}
}

func onTerminal(t *testing.T, p *process) *terminal {
	near, far, err := pty.Open()
	must(t, err)
	t.Cleanup(func() { _ = near.Close() })
	must(t, pty.Setsize(near, &pty.Winsize{Rows: 50, Cols: 120}))
	p.Stdout, p.Stderr = far, far
	term := &terminal{process: p.start(), drained: make(chan struct{})}
	must(t, far.Close())
	go func() {
		_, _ = io.Copy(&term.shown, near) // the end of a terminal is an error on Linux
		close(term.drained)
	}()
	return term
}

func (term *terminal) exits(code int) string {
	term.t.Helper()
	<-term.drained
	send(term.t, &term.stderr, term.shown.String())
	term.process.exits(code)
	return strings.ReplaceAll(term.shown.String(), "\r\n", "\n")
}

// drawnOver is progress that has been wiped, which any command may show on a slow machine.
var drawnOver = regexp.MustCompile(`(?m)^.*\r\x1b\[K`)

func lastDrawn(shown string) string { return drawnOver.ReplaceAllString(shown, "") }

// seen returns what a command leaves on the screen of a person who wants no colour.
func seen(t *testing.T, address string, code int, args ...string) string {
	t.Helper()
	p := prepare(t, address, args...)
	p.Env = append(p.Env, "NO_COLOR=1")
	return lastDrawn(onTerminal(t, p).exits(code))
}

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
		t.Errorf("nothing matches %s in:\n%s", pattern, text)
	}
}

func TestATerminalGetsTables(t *testing.T) {
	t.Parallel()
	_, address := serve(t, t.TempDir())
	wantText(t, seen(t, address, 0, "get", "Flight"), "hint: nothing has been published to this server")
	wantMatch(t, seen(t, address, 0, "apply", "examples/late-flights.yaml"), `^default/late-flights +CREATED +1 +from sequence number \d+$`)
	wantMatch(t, seen(t, address, 0, "pub", flightTopic, "--file", "examples/flights.csv"), `^Published 200 messages \(sequence numbers \d+ to \d+\)$`)
	must(t, settle(address))
	wantMatch(t, seen(t, address, 0, "log", "Late"), `\ASEQ +TIME +CAUSE +TOPIC +PAYLOAD\n\d+ +[\d:. -]+ \d+ +Late/ops/.../... +\{"origin"`)
	wantMatch(t, seen(t, address, 0, "get", "Flight"), `^55 cached values as of sequence number \d+\n\z`)
	wantMatch(t, seen(t, address, 0, "status"), `^default/late-flights +1 +RUNNING +\d+ +0 +26 +0 +0$`)
	wantText(t, seen(t, address, 0, "void", "Flight/bts/SFO/JFK"), "Published 1 void")
	wantMatch(t, seen(t, address, 0, "log", "Flight/bts/SFO/JFK"), `Flight/bts/SFO/JFK +voided$`)
	wantMatch(t, seen(t, address, 0, "version"), `^ordo \S+ \(go`)
	wantMatch(t, seen(t, nowhere, 0, "bench", "--count", "100", "--round-trips", "5"), `Throughput +[\d,]+ messages a second`)
	wantText(t, seen(t, address, 0, "get", "Flihgt", "Fl*", "go.mod"), `did you mean "Flight"?`, "only as a whole part", "put * in quotes")
	wantText(t, seen(t, address, 0, "log", "Spaceship"), "the types are Flight, Late")

	if got := messagesIn(t, seen(t, address, 0, "get", "Flight", "--json")); len(got) != 54 {
		t.Errorf("--json printed %d messages, want 54", len(got))
	}
	wantText(t, onTerminal(t, prepare(t, address, "get", "Late")).exits(0), "\x1b[36mLate\x1b[0m/ops/")

	sub := onTerminal(t, prepare(t, address, "sub", "Flight/bts/SFO/JFK", "--count", "1"))
	awaitText(t, &sub.shown, "live from here")
	ordo(t, address, "pub", "Flight/bts/SFO/JFK", `{"delay":1}`)
	wantText(t, sub.exits(0), "/bts/SFO/JFK")
}

func TestControlCharactersNeverReachATerminal(t *testing.T) {
	t.Parallel()
	const unruly = "a\x7f\u009b31m\u202eb\u2066"
	_, address := serve(t, t.TempDir())
	ordo(t, address, "pub", "Text/b/c/\u202eid", `{"`+unruly+`":"\u001b[2J`+unruly+`"}`, "--meta", "k=\x1b]0;"+unruly, "--app", "\u202eapp")
	ordo(t, address, "pub", "Bytes/b/c/text", "--raw", "\x1b[2J\r\n\a"+unruly)
	ordo(t, address, "pub", "Bytes/b/c/binary", "--raw", "\x9b\xff")
	prepare(t, address, "sub", "\u202eT", "--app", "\u202eapp").start()
	await(t, "the subscriber", func() bool { return hasSubscriber(t, address, "\u202eapp") })
	for _, c := range []struct {
		code int
		args []string
	}{
		{0, []string{"log"}},
		{0, []string{"log", "--json"}},
		{0, []string{"why", "4"}},
		{0, []string{"why", "4", "--json"}},
		{0, []string{"status"}},
		{0, []string{"status", "--json"}},
		{1, []string{"pub", "Text/b/c/\u202eid", "1", "--if-sequence", "0"}},
		{2, []string{"pub", "A/b/c/d", "--file", "\x1b[2J" + unruly}},
		{2, []string{"get", "--" + unruly}},
	} {
		shown := seen(t, address, c.code, c.args...)
		wantText(t, shown, `\u202e`)
		if strings.ContainsFunc(shown, func(r rune) bool {
			return r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == unicode.ReplacementChar)
		}) {
			t.Errorf("%q showed %q", c.args, shown)
		}
	}
}

func TestLongWorkShowsProgress(t *testing.T) {
	t.Parallel()
	_, address := serve(t, t.TempDir())
	gate := newTurnstile(t, address, make(chan chan struct{}))
	pub := onTerminal(t, prepare(t, gate.address, "pub", flightTopic, "--file", "examples/flights.csv"))
	// The first four turns are the handshake and a look at the type; the fifth comes once the file has been checked.
	for turns := 1; ; turns++ {
		select {
		case turn := <-gate.turns:
			if turns == 5 {
				awaitText(t, &pub.shown, "░")
			}
			close(turn)
		case <-pub.ended:
			wantMatch(t, pub.exits(0), `Publishing .*% \d+ rows.*\r\x1b\[K.{0,5}Published`)
			return
		}
	}
}

func TestDemoOnATerminalRunsUntilInterrupted(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	p := prepare(t, nowhere, "demo", "--listen", "127.0.0.1:0")
	browsers := t.TempDir()
	for _, opener := range []string{"xdg-open", "open"} {
		must(t, os.WriteFile(filepath.Join(browsers, opener), []byte("#!/bin/sh\necho \"$1\" >\"${0%/*}/opened\"\n"), 0o700))
	}
	p.Env = append(p.Env, "TMPDIR="+temporary, "NO_COLOR=1", "PATH="+browsers, "DISPLAY=:0", "SSH_CONNECTION=")
	demo := onTerminal(t, p)
	awaitText(t, &demo.shown, "Ctrl-C stops the demo")
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(demo.shown.String())
	await(t, "the console to be opened", func() bool {
		opened, _ := os.ReadFile(filepath.Join(browsers, "opened"))
		return strings.HasPrefix(string(opened), "http://"+address+"/#/data")
	})
	await(t, "the vouchers to wait for approval", func() bool {
		return strings.Contains(prepare(t, address, "signal", "--list").start().exits(0), `"dollars":`)
	})
	must(t, demo.Process.Signal(os.Interrupt))
	shown := demo.exits(0)
	wantMatch(t, shown, `^ +\d+ +\d+ +Late/ops/`)
	wantMatch(t, shown, `Last values.*\n\n.*PAYLOAD\n.*Flight/demo/SFO/`)
	wantText(t, shown, "The demo is over")
	wantEmpty(t, temporary)
}
