package sbe

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Load parses the schema in a file, with the files that it includes. Those are
// read only from the schema's folder and below it. The result's Text needs no
// other file, so Parse accepts it.
func Load(filename string) (*Schema, error) {
	raw, err := readBounded(os.Open(filename))
	if err != nil {
		return nil, problem.New(problem.InvalidFile, "cannot read the schema: %w", withoutPath(err)).In("%s", filename)
	}
	f, err := newFile(filename, raw)
	if err != nil {
		return nil, err
	}
	root, err := f.root()
	if err != nil {
		return nil, err
	}
	l := loader{folder: filepath.Dir(filename), bytes: len(f.text)}
	before, after := f.text[:root.start], f.text[root.end:] // root may itself be an include
	l.text.WriteString(before)
	if err := l.expand(root, []string{filepath.Base(filename)}); err != nil {
		return nil, err
	}
	l.text.WriteString(after)

	// The tree knows which file each element came from, so it gives the better problems.
	if _, err := parse(root, ""); err != nil {
		return nil, err
	}
	return Parse(filename, l.text.String())
}

// loader joins a schema and its includes into one tree and one text.
type loader struct {
	folder       string
	text         strings.Builder
	files, bytes int
}

// expand replaces each include under root. The chain names the files that led here, root's last.
func (l *loader) expand(root *element, chain []string) error {
	text, from, end := root.file.text, root.start, root.end
	for _, include := range root.includes() {
		l.text.WriteString(text[from:include.start])
		from = include.end
		included, name, err := l.read(include, chain)
		if err != nil {
			return err
		}
		if err := l.expand(included, append(slices.Clip(chain), name)); err != nil {
			return err
		}
		*include = *included
	}
	l.text.WriteString(text[from:end])
	return nil
}

// read returns the top element of the file that an include names, and its path in the folder.
func (l *loader) read(include *element, chain []string) (*element, string, error) {
	href := include.attr("href")
	name := path.Join(path.Dir(chain[len(chain)-1]), href)
	l.files++
	switch how := include.attr("parse"); {
	case href == "":
		return nil, "", include.problem("the include has no href")
	case how != "" && how != "xml" || include.attr("xpointer") != "":
		return nil, "", include.problem("only a whole XML file can be included").Fix("remove parse and xpointer")
	case path.IsAbs(href) || strings.ContainsAny(href, `:\`) || slices.Contains(strings.Split(href, "/"), ".."):
		return nil, "", include.problem("the include %s is not beside the schema", show(href)).
			Fix("put the file in the schema's folder, and name it by a relative path with no ..")
	case slices.Contains(chain, name):
		return nil, "", include.problem("%s includes itself", show(href))
	case l.files > maxIncludes:
		return nil, "", include.problem("the schema has more than %d includes", maxIncludes)
	}
	raw, err := readBounded(openInside(l.folder, filepath.FromSlash(name)))
	if err != nil {
		return nil, "", include.problem("cannot include %s: %w", show(href), withoutPath(err)).
			Fix("put the file itself in the schema's folder")
	}
	f, err := newFile(filepath.Join(l.folder, filepath.FromSlash(name)), raw)
	if err != nil {
		return nil, "", err
	}
	if l.bytes += len(f.text); l.bytes > MaxSchemaBytes {
		return nil, "", schemaTooLarge(f.name)
	}
	root, err := f.root()
	return root, name, err
}

// openInside opens a regular file, following no link that leaves the folder.
func openInside(folder, name string) (*os.File, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a named pipe would wait for ever
		return nil, errors.New("it is not a regular file")
	}
	return root.Open(name)
}

// readBounded reads one byte more than a schema may have, and closes the file.
func readBounded(f *os.File, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, MaxSchemaBytes+1))
	return string(raw), err
}

func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
