package compat

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/cli"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

var record = flag.String("record", "", "write testdata/`VERSION` from this code; the folder must not exist yet")

// TestRecord makes a release's folder. Nothing ever writes to it again.
func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("only with -record VERSION")
	}
	folder := filepath.Join("testdata", *record)
	st.Check(t, os.Mkdir(folder, 0o755))
	t.Cleanup(func() {
		if t.Failed() {
			_ = os.RemoveAll(folder)
		}
	})
	recordWorkflows(t, folder)
	recordFolder(t, folder)
	recordExchanges(t, folder)
}

// eachRelease runs a test on the folder of each.
func eachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	t.Parallel()
	folders, err := filepath.Glob("testdata/[0-9]*")
	if err != nil || len(folders) == 0 {
		t.Fatalf("testdata has no release: %v", err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, folder) })
	}
}

// ageless returns settings under which nothing ages, so that a folder gives the same answers in any year.
func ageless(settings ...string) map[string]string {
	values := map[string]string{"cache.ttl": "36500d", "journal.max-age": "36500d"}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	return values
}

func serve(t *testing.T, data string, settings ...string) *server.Server {
	t.Helper()
	return st.StartAsGiven(t, server.Options{DataDir: data, Sync: server.SyncInterval, Settings: ageless(settings...)})
}

// ordo runs a command, which must succeed, and returns what it printed.
func ordo(t *testing.T, stdin io.Reader, args ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := cli.Run(st.Context(t), cli.Process{Program: "ordo", Args: args, Stdin: stdin, Stdout: &stdout, Stderr: &stderr}); code != 0 {
		t.Fatalf("ordo %s exited with %d:\n%s", strings.Join(args, " "), code, &stderr)
	}
	return stdout.Bytes()
}

// must returns a function that gives the value, or ends the test on the error.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		st.Check(t, err)
		return value
	}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// pack keeps a folder byte for byte. Its megabytes of zeros then cost the repository nothing.
func pack(t *testing.T, folder, file string) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	st.Check(t, archive.AddFS(os.DirFS(folder)))
	st.Check(t, archive.Close())
	st.Check(t, os.WriteFile(file, packed.Bytes(), 0o644))
}

func unpack(t *testing.T, file string) (folder string) {
	archive := must(zip.OpenReader(file))(t)
	defer archive.Close()
	folder = t.TempDir()
	st.Check(t, os.CopyFS(folder, archive))
	return folder
}

func writeLines[T any](t *testing.T, file string, values []T) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		st.Check(t, encoder.Encode(value))
	}
	st.Check(t, os.WriteFile(file, text.Bytes(), 0o644))
}

func readLines[T any](t *testing.T, file string) (values []T) {
	for line := range bytes.Lines(must(os.ReadFile(file))(t)) {
		var value T
		st.Check(t, json.Unmarshal(line, &value))
		values = append(values, value)
	}
	if len(values) == 0 {
		t.Fatalf("%s is empty", file)
	}
	return values
}
