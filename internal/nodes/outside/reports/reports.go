// Package reports reads the failures out of test and lint reports.
package reports

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Limits on one reading.
const (
	MaxFailures  = 50
	MaxFiles     = 10_000
	MaxFileBytes = 64 << 20
	MaxTextBytes = 2000 // of each text in a Failure
)

// Formats are those that a Source may have.
var Formats = []string{"junit", "checkstyle", "sarif"}

var parsers = map[string]func(io.Reader, func(Failure)) error{"junit": parseJUnit, "checkstyle": parseCheckstyle, "sarif": parseSARIF}

// Source names the files of one format.
type Source struct{ Format, Glob string }

// ValidGlob reports whether a glob is well formed and stays in its folder.
func ValidGlob(glob string) bool {
	return fs.ValidPath(path.Clean(glob)) && doublestar.ValidatePattern(glob)
}

// Failure is a failed test or a finding. Its line is 0 if the report gives none.
type Failure struct {
	Kind    string `json:"kind"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
	Test    string `json:"test,omitempty"`
}

// Summary is what the reports held.
type Summary struct {
	Failures []Failure // the first MaxFailures
	Total    int
	Unread   []error
}

// FailuresJSON returns the failures as a JSON list.
func (s *Summary) FailuresJSON() []byte {
	text, _ := json.Marshal(append([]Failure{}, s.Failures...)) // texts and numbers always encode
	return text
}

// Read reads the reports under a folder, which no link may leave. Every text
// goes through mask before it is cut to length.
func Read(ctx context.Context, folder string, sources []Source, mask func(string) string) *Summary {
	s := &Summary{}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return &Summary{Unread: []error{err}}
	}
	defer root.Close()
	seen := map[string]bool{}
	for _, source := range sources {
		add := func(f Failure) { f.Kind = source.Format; s.add(f, mask) }
		err := doublestar.GlobWalk(root.FS(), path.Clean(source.Glob), func(name string, _ fs.DirEntry) error {
			if seen[name] {
				return nil
			}
			if seen[name] = true; len(seen) > MaxFiles {
				return fmt.Errorf("%s matches more than %d files", source.Glob, MaxFiles)
			}
			if err := readFile(root, name, source.Format, add); err != nil {
				s.Unread = append(s.Unread, fmt.Errorf("%s: %w", name, err))
			}
			return ctx.Err()
		}, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
		if err != nil {
			s.Unread = append(s.Unread, err)
		}
	}
	return s
}

func readFile(root *os.Root, name, format string, add func(Failure)) error {
	if info, err := root.Stat(name); err != nil {
		return err
	} else if !info.Mode().IsRegular() || info.Size() > MaxFileBytes {
		return fmt.Errorf("it is not a regular file of at most %d bytes", MaxFileBytes)
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return parsers[format](io.LimitReader(file, MaxFileBytes), add)
}

func (s *Summary) add(f Failure, mask func(string) string) {
	if s.Total++; s.Total > MaxFailures {
		return
	}
	for _, text := range []*string{&f.File, &f.Rule, &f.Message, &f.Test} {
		*text = strings.TrimSpace(mask(*text))
		*text = strings.ToValidUTF8((*text)[:min(len(*text), MaxTextBytes)], "")
	}
	s.Failures = append(s.Failures, f)
}
