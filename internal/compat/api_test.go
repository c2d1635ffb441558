package compat

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	_ "github.com/ordo-bus/ordo/flow" // so that a change to it outdates a cached result, as one to the others does
	"github.com/ordo-bus/ordo/internal/golden"
	st "github.com/ordo-bus/ordo/internal/servertest"
)

const module = "github.com/ordo-bus/ordo"

var publicPackages = []string{module + "/message", module + "/client", module + "/server", module + "/flow"}

func TestTheGoAPIOnlyGrows(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, publicPackages...)...)
	list.Stderr = os.Stderr
	listed, err := list.Output()
	st.Check(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		name, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[name] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(name string) (io.ReadCloser, error) { return os.Open(exports[name]) })
	var packages []*types.Package
	for _, name := range publicPackages {
		p, err := compiled.Import(name)
		st.Check(t, err)
		packages = append(packages, p)
	}

	api := newAPI(packages...)
	for _, p := range packages {
		golden.Check(t, "testdata/api/"+path.Base(p.Path())+".txt", api.describe(p))
	}
	for _, leak := range api.leaks {
		t.Errorf("%s, which users cannot name or Ordo cannot keep still", leak)
	}
}

// packageTexts imports packages from their text.
type packageTexts map[string]string

func (s packageTexts) Import(name string) (*types.Package, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, s[name], 0)
	if err != nil {
		return nil, err
	}
	return (&types.Config{Importer: s}).Check(name, files, []*ast.File{file}, nil)
}

func TestTheDescriptionOfAnAPIFollowsAliasesAndFindsLeaks(t *testing.T) {
	p, err := packageTexts{
		"example.com/other": `package other; type Thing int`,
		module + "/internal/inner": `package inner
			type Shown struct{ Next *Shown; Deep []Hidden }
			func (Shown) Size(unit string) int
			type Hidden struct{}`,
		module + "/p": `package p
			import ("example.com/other"; "` + module + `/internal/inner")
			type Alias = inner.Shown
			const Most uint8 = 1 << 3
			type base struct{ ID int ` + "`json:\"id\"`" + ` }
			type Box[T comparable] struct { base; secret T }
			func (*Box[V]) Put(values ...V) (err error)
			type Doer interface{ Do(<-chan int) }
			var Things map[string]func() other.Thing`,
	}.Import(module + "/p")
	st.Check(t, err)
	api := newAPI(p)
	st.Equal(t, "lines", api.describe(p), []string{
		"p.Alias type struct",
		"p.Alias.Next field *p.Alias",
		"p.Alias.Deep field []inner.Hidden",
		"p.Alias.Size method (string) int",
		"p.Box type [T0 comparable] struct",
		"p.Box.ID field int `json:\"id\"`",
		"p.Box.Put pointer method (...T0) error",
		"p.Doer type interface{Do(<-chan int)}",
		"p.Most const uint8 = 8",
		"p.Things var map[string]func() other.Thing",
	})
	st.Equal(t, "leaks", api.leaks, []string{"p.Alias shows " + module + "/internal/inner.Hidden", "p.Things shows example.com/other.Thing"})
}
