package ordo_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// floors is the table in docs/architecture.md, top first.
var floors = [][]string{
	{"cmd", "cli", "reference", "simulation"},
	{"server"},
	{"httpapi", "settings", "standin"},
	{"runs", "runner", "lineage", "backtest", "tracing"},
	{"flow", "drive", "nodes", "engine", "node", "document"},
	{"transport", "follower", "cluster", "edits", "groups", "leaders", "view"},
	{"bus"},
	{"sequencer", "relay", "access", "latency", "registry", "cache", "natsjournal", "journal", "disk"},
	{"client", "dial", "shm", "wire"},
	{"expr", "codec", "rows"},
	{"headroom", "idle", "joint", "message", "moment", "problem", "traceid", "version"},
	{"hops", "jsonscan"},
}

const workflowFloor, clientFloor = 4, 8

func roomOf(path string) (room string, floor int) {
	room, _, _ = strings.Cut(strings.TrimPrefix(path, "internal/"), "/")
	return room, slices.IndexFunc(floors, func(rooms []string) bool { return slices.Contains(rooms, room) })
}

func TestImportsPointDown(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		path = filepath.ToSlash(path)
		if err != nil || entry.IsDir() && (path == "bench" || path == "examples" || entry.Name() == "testdata" || entry.Name() == "node_modules" || strings.HasSuffix(path, "test")) {
			return errOrSkip(err)
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		room, floor := roomOf(path)
		for _, imported := range file.Imports {
			target, ours := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), "github.com/ordo-bus/ordo/")
			if !ours || strings.HasPrefix(target, "examples") {
				continue
			}
			checked++
			_, below := roomOf(target)
			if floor < 0 || below < floor || room == "message" && below == floor || floor == workflowFloor && below > floor && below <= clientFloor {
				t.Errorf("%s imports %s", path, target)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func errOrSkip(err error) error {
	if err != nil {
		return err
	}
	return fs.SkipDir
}
