//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestServeStopsCleanlyOnASignal(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	for i, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		server, address := serve(t, data, "--sync", "interval")
		ordo(t, address, "pub", "A/b/c/d", "1")
		if got := len(messagesIn(t, ordo(t, address, "log"))); got != i+1 {
			t.Errorf("the journal has %d messages, want %d", got, i+1)
		}
		must(t, server.Process.Signal(signal))
		if got := server.exits(0); got != "listening on "+address+"\n" {
			t.Errorf("standard output is %q", got)
		}
		wantText(t, server.stderr.String(), "msg=started", "msg=stopping")
	}
}

func TestServeTakesEachSettingFromItsStrongestSource(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "journal")
	config := writeFile(t, "ordo.yaml", "data: "+data+"\nlisten: 0.0.0.0:0\nsync: always\ncache: {max-bytes: 1MiB}\n")
	server := prepare(t, nowhere, "serve", "--config", config, "--set", "cache.max-bytes=3MiB", "--set", "listen=nonsense", "--listen", "127.0.0.1:0", "--json")
	server.Env = append(server.Env, "ORDO_SYNC=interval", "ORDO_CACHE_MAX_BYTES=2MiB", "ORDO_SERVICE_HOST=x")
	awaitText(t, &server.start().stdout, "\n")
	status, err := statusOf(strings.Fields(server.stdout.String())[2])
	if must(t, err); status.Journal.Sync != "interval" || status.Cache.MaxBytes != 3<<20 {
		t.Errorf("got sync %s and a cache of %d bytes", status.Journal.Sync, status.Cache.MaxBytes)
	}
	awaitText(t, &server.stderr, `"data":"`+data+`"`)
	wantText(t, server.stderr.String(), `"variable":"ORDO_SERVICE_HOST"`)
}

func TestAnInterruptedPubSaysWhatWentOut(t *testing.T) {
	t.Parallel()
	_, address := serve(t, t.TempDir())
	sub := prepare(t, address, "sub", "Tick").start()
	pub, rows := piped(t, address, "pub", "Tick/a/b/c", "--file", "-")
	send(t, rows, "{\"n\":1}\n{\"n\":2}\n")
	awaitText(t, &sub.stdout, `{"n":2}`)
	must(t, pub.Process.Signal(os.Interrupt))
	pub.exits(1)
	wantText(t, pub.stderr.String(), "interrupted", "2 rows went out")
	must(t, sub.Process.Signal(os.Interrupt))
	sub.exits(0)
}

// readOneByte starts a command that prints into a pipe, and returns the pipe's far end.
func readOneByte(t *testing.T, address string, args ...string) (*process, *os.File) {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	p := prepare(t, address, args...)
	p.Stdout = writer
	p.start()
	must(t, writer.Close())
	_, err = reader.Read(make([]byte, 1))
	must(t, err)
	return p, reader
}

func TestReadersThatLeaveOrStall(t *testing.T) {
	t.Parallel()
	_, address := serve(t, t.TempDir())
	ordo(t, address, "pub", flightTopic, "--file", madeUpFlights(t).path)
	ordo(t, address, "pub", "Quiet/b/c/d", "1")
	for _, args := range [][]string{{"log"}, {"get", "Flight"}, {"sub", "Flight"}, {"sub", "Quiet"}} {
		p, reader := readOneByte(t, address, args...)
		must(t, reader.Close())
		if p.exits(0); p.stderr.String() != "" {
			t.Errorf("%v | head complained: %s", args, &p.stderr)
		}
	}
	stalled, _ := readOneByte(t, address, "sub", "Flight", "--from", "1")
	must(t, stalled.Process.Signal(syscall.SIGTERM))
	stalled.exits(0)
}

func TestTheDemosCommandsWorkAsPrinted(t *testing.T) {
	t.Parallel()
	demo := prepare(t, nowhere, "demo", "--listen", "127.0.0.1:0", "--duration", "3m").start()
	awaitText(t, &demo.stderr, "ordo status --server")
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(demo.stderr.String())
	var outputs []string
	for _, line := range regexp.MustCompile(`(?m)^ +(ordo .*)\n`).FindAllStringSubmatch(demo.stderr.String(), -1) {
		if strings.HasPrefix(line[1], "ordo sub") {
			line[1] += " --count 1"
		}
		shell := prepare(t, nowhere)
		sh, err := exec.LookPath("sh")
		must(t, err)
		shell.Path, shell.Args = sh, []string{"sh", "-c", line[1]}
		output := shell.start().exits(0)
		if output == "" {
			t.Errorf("%s printed nothing", line[1])
		}
		outputs = append(outputs, output)
		must(t, settle(address))
	}
	wantText(t, strings.Join(outputs, ""), `"topic":"Late/ops/LHR/CDG"`, `"count":200`, `"topic":"Severe/ops/airport/LHR"`)
}
