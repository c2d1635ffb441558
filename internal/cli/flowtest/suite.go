package flowtest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
)

// testMark is what a test file's name has before its extension, beyond its workflow file's.
const testMark = ".test"

var extensions = []string{".yaml", ".yml", ".json"}

// Pair is a workflow file and its test file.
type Pair struct{ Workflow, Tests string }

// Find returns the pairs that a path names: one of their two files, or a folder above them.
func Find(path string) (pairs []Pair, _ error) {
	if info, err := os.Stat(path); err != nil {
		_, err = document.ReadFile(path) // it words the failure
		return nil, err
	} else if !info.IsDir() {
		pair, err := pairOf(path)
		return []Pair{pair}, err
	}
	err := filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return problem.New(problem.InvalidFile, "cannot be read: %w", err).In("%s", file)
		case entry.IsDir() && file != path && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && strings.HasSuffix(stem(file), testMark) && slices.Contains(extensions, filepath.Ext(file)):
			pair, err := pairOf(file)
			pairs = append(pairs, pair)
			return err
		}
		return nil
	})
	if err == nil && len(pairs) == 0 {
		err = problem.New(problem.Usage, "there is no test file in it").In("%s", path).Fix("keep the tests of orders.yaml in orders.test.yaml")
	}
	return pairs, err
}

func stem(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

func pairOf(path string) (Pair, error) {
	if workflow, isTest := strings.CutSuffix(stem(path), testMark); isTest {
		found, err := partner(path, workflow, "workflow file")
		return Pair{found, path}, err
	}
	found, err := partner(path, stem(path)+testMark, "test file")
	return Pair{path, found}, err
}

func partner(path, stem, what string) (string, error) {
	var found []string
	for _, extension := range extensions {
		if _, err := os.Stat(stem + extension); err == nil {
			found = append(found, stem+extension)
		}
	}
	switch len(found) {
	case 0:
		return "", problem.New(problem.Usage, "there is no %s beside it", what).In("%s", path).Fix("write %s.yaml", stem)
	case 1:
		return found[0], nil
	}
	return "", problem.New(problem.Usage, "either %s or %s could be its %s", found[0], found[1], what).In("%s", path).Fix("rename one of them")
}

// Suite is a pair that has been read and checked.
type Suite struct {
	Pair
	Cases    []*Case
	Warnings problem.List
	// MaxPayloadBytes is as in engine.Options.
	MaxPayloadBytes int

	catalogue    *node.Catalogue
	workflowText []byte
}

// Load reads both files, and reports all that is wrong with the first that is invalid.
func (p Pair) Load(catalogue *node.Catalogue) (*Suite, error) {
	s := &Suite{Pair: p, catalogue: catalogue}
	var err error
	if s.workflowText, err = document.ReadFile(p.Workflow); err != nil {
		return nil, err
	}
	session, err := engine.Load(p.Workflow, s.workflowText, catalogue)
	if err != nil {
		return nil, err
	}
	s.Warnings = session.Warnings
	if err := session.Close(); err != nil {
		return nil, err
	}
	text, err := document.ReadFile(p.Tests)
	if err != nil {
		return nil, err
	}
	if s.Cases, err = readCases(p.Tests, text); err != nil {
		return nil, err
	}
	var report document.Report
	for _, c := range s.Cases {
		t, err := s.prepare(c, &report)
		if err != nil {
			return nil, err
		}
		_ = t.session.Close() // it has not run
	}
	return s, report.Err()
}
