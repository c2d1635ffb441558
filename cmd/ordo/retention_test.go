package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRetentionAndKillsLeaveTheCacheAsItWas(t *testing.T) {
	data := t.TempDir()
	rows := writeFile(t, "rows.jsonl", strings.Repeat(fmt.Sprintf("{\"text\":%q}\n", strings.Repeat("x", 200)), 2000))
	server, address := serve(t, data, "--set", "journal.max-bytes=128KiB")
	ordo(t, address, "pub", "Rule/a/b/kept", "1", "--cache-mode", "CACHE_FOREVER")
	ordo(t, address, "pub", "Rule/a/b/voided", "2")
	for round := range 3 {
		ordo(t, address, "pub", "Noise/a/b/c", "--file", rows)
		if round == 0 {
			ordo(t, address, "void", "Rule/a/b/voided")
		}
		server.kill() // retention is under way
		ordo(t, address, "verify", data)
		checkpoints, err := filepath.Glob(filepath.Join(data, "*.checkpoint"))
		must(t, err)
		for _, path := range checkpoints {
			must(t, os.Remove(path))
		}
		server, address = serve(t, data, "--set", "journal.max-bytes=128KiB")
		if rules := messagesIn(t, ordo(t, address, "get", "Rule")); len(rules) != 1 || rules[0].Header().Topic.ID != "kept" {
			t.Fatalf("round %d: the cache has %v", round, rules)
		}
	}
	await(t, "the void to be trimmed", func() bool {
		status, err := statusOf(address)
		return err == nil && status.Journal.Oldest > 4000
	})
	for _, args := range [][]string{{"log", "--from", "4"}, {"sub", "Rule", "--from", "4"}} {
		reader := prepare(t, address, args...).start()
		reader.exits(1)
		wantText(t, reader.stderr.String(), "messages 4 to ", "no longer retained")
	}
}
