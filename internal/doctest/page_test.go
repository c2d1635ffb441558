//go:build unix && !race

package doctest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const checkout = "../.."

// page is what the tests need of one Markdown file.
type page struct {
	path    string // from the checkout
	anchors []string
	links   []passage
	spans   []passage // code in sentences
	blocks  []block
}

// passage is a piece of a page, and the line on which it starts.
type passage struct {
	path string
	line int
	text string
}

func (p passage) place() string { return fmt.Sprintf("%s:%d", p.path, p.line) }

type block struct {
	passage
	language string
	marks    []string // the words after the language
}

// mark returns the value of a mark such as from=PATH.
func (b block) mark(name string) (value string, found bool) {
	for _, mark := range b.marks {
		if key, value, _ := strings.Cut(mark, "="); key == name {
			return value, true
		}
	}
	return "", false
}

var readPages = sync.OnceValues(func() (all []page, _ error) {
	root := os.DirFS(checkout)
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name()[0] == '.' || slices.Contains([]string{"node_modules", "testdata", "dist", "test-results"}, entry.Name())):
			return fs.SkipDir
		case filepath.Ext(path) != ".md":
			return nil
		}
		source, err := fs.ReadFile(root, path)
		all = append(all, parsePage(path, source))
		return err
	})
	return all, err
})

func pages(t *testing.T) []page {
	t.Helper()
	all, err := readPages()
	if must(t, err); len(all) == 0 {
		t.Fatal("there are no pages")
	}
	return all
}

func parsePage(path string, source []byte) page {
	p := page{path: path}
	at := func(offset int, text string) passage {
		return passage{path, 1 + bytes.Count(source[:max(offset, 0)], []byte("\n")), text}
	}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it returns only this function's errors
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			p.addAnchor(textOf(node, source))
		case *ast.Link:
			p.links = append(p.links, at(node.Pos(), string(node.Destination)))
		case *ast.Image:
			p.links = append(p.links, at(node.Pos(), string(node.Destination)))
		case *ast.CodeSpan:
			p.spans = append(p.spans, at(node.Pos(), textOf(node, source)))
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			if node.Lines().Len() == 0 {
				break
			}
			b := block{passage: at(node.Lines().At(0).Start, string(node.Lines().Value(source)))}
			if fenced, ok := node.(*ast.FencedCodeBlock); ok && fenced.Info != nil {
				words := strings.Fields(string(fenced.Info.Value(source)))
				b.language, b.marks = words[0], words[1:]
			}
			p.blocks = append(p.blocks, b)
		}
		return ast.WalkContinue, nil
	})
	return p
}

func textOf(node ast.Node, source []byte) (all string) {
	if leaf, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(leaf.Value(source)), "\n", " ")
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += textOf(child, source)
	}
	return all
}

// addAnchor names a heading as GitHub does.
func (p *page) addAnchor(heading string) {
	name := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
	anchor := name
	for n := 1; slices.Contains(p.anchors, anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", name, n)
	}
	p.anchors = append(p.anchors, anchor)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
