package gen_test

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
	"github.com/ordo-bus/ordo/internal/codec/sbe/gen"
	"github.com/ordo-bus/ordo/internal/codec/sbe/sbetest"
)

// Whatever parses must give code that compiles.
func FuzzSource(f *testing.F) {
	for _, text := range append(sbetest.Variants(100), sbetest.Everything(f)[0].Schema.Text) {
		f.Add(text)
	}
	config := types.Config{Importer: importer.Default()}
	f.Fuzz(func(t *testing.T, text string) {
		schema, err := sbe.Parse("fuzz.xml", text)
		if err != nil {
			return
		}
		source, err := gen.Source(schema, "")
		check(t, err)
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "sbe.go", source, 0)
		check(t, err)
		_, err = config.Check("p", files, []*ast.File{file}, nil)
		check(t, err)
	})
}
