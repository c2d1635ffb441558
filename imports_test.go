package ordo_test

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ordo-bus/ordo/"

var public = []string{"message", "client", "flow", "server"}

// floors reads the table of packages in docs/architecture.md. The top row is floor 0.
func floors(t *testing.T) map[string]int {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## Packages")
	floors := map[string]int{}
	for floor, row := range regexp.MustCompile("(?m)^\\| (`[^|]+)\\|").FindAllStringSubmatch(table, -1) {
		for name := range strings.SplitSeq(row[1], ",") {
			floors[roomOf(strings.Trim(name, "` "))] = floor
		}
	}
	return floors
}

func roomOf(path string) string {
	room, _, _ := strings.Cut(strings.TrimPrefix(path, "internal/"), "/")
	return room
}

// imports returns what a folder imports of this module, on any system, its tests aside.
func imports(t *testing.T, folder string) (ours []string) {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, imported := range file.Imports {
			if target, found := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), module); found {
				ours = append(ours, target)
			}
		}
	}
	slices.Sort(ours)
	return slices.Compact(ours)
}

func TestImportsPointDown(t *testing.T) {
	floors, met := floors(t), map[string]bool{}
	product := append([]string{"cmd/ordo"}, public...)
	for i := 0; i < len(product); i++ {
		path, room := product[i], roomOf(product[i])
		met[room] = true
		for _, target := range imports(t, path) {
			below, listed := floors[roomOf(target)]
			switch floor := floors[room]; {
			case !listed:
				t.Errorf("%s imports %s, which docs/architecture.md does not list", path, target)
			case below < floor || room == "message" && below == floor:
				t.Errorf("%s imports %s, which is not below it", path, target)
			case floor == floors["engine"] && below > floor && below <= floors["client"]:
				t.Errorf("%s imports %s, but workflows know no bus", path, target)
			}
			if !slices.Contains(product, target) {
				product = append(product, target)
			}
		}
	}
	for room := range floors {
		if !met[room] {
			t.Errorf("docs/architecture.md lists %s, which Ordo does not use", room)
		}
	}
}

func TestExamplesImportOnlyWhatUsersCan(t *testing.T) {
	checked := 0
	err := filepath.WalkDir("examples", func(path string, entry os.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		for _, target := range imports(t, path) {
			if checked++; !slices.Contains(public, target) && roomOf(target) != "examples" {
				t.Errorf("%s imports %s", path, target)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
