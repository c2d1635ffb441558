package sbetest

import (
	_ "embed"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
)

//go:embed everything.xml
var everything string

// Everything returns messages of a schema that uses every feature. They need no file.
func Everything(t testing.TB) []Vector {
	t.Helper()
	schema, err := sbe.Parse("everything.xml", everything)
	check(t, err)
	const venue = `"a \"b\" ` + "`c`" + ` %s"`
	var vectors []Vector
	for _, c := range []struct {
		name     string
		template uint32
		json     string
	}{
		{"full", 1, `{"i64":-9223372036854775807,"u64":18446744073709551614,"f32":35.9,"code":"AB","latin":"é","utf16":"東京",
			"flag":"Y","percent":100,"ratio":-0.25,"pair":[null,7],"nothing":[],"unit":1,"side":"Z","none":null,
			"bits":{"low":false,"high":true},"price":{"mantissa":-150,"exponent":-2},"decimal":{"exponent":3,"mantissa":4},
			"gap":{"nothing":[]},"outer":{"inner":{"share":5},"side":"Buy","venue":` + venue + `},
			"legs":[{"floats":["NaN","-Infinity"],"kind":"Put","marks":[{"unit":1},{"unit":1}],"note":"né\n"},
				{"floats":[1e-30,0],"kind":"put","marks":[],"note":""}],
			"later":[{"n":255}],"blob":"00ff"}`},
		{"nulls", 1, `{"i64":null,"u64":null,"f32":null,"code":null,"latin":null,"utf16":null,"flag":null,"percent":null,
			"ratio":null,"pair":null,"nothing":[],"unit":1,"side":null,"none":null,"bits":{"low":false,"high":false},
			"price":{"mantissa":null,"exponent":-2},"decimal":null,"gap":{"nothing":[]},"outer":null,"legs":[],"later":[],"blob":""}`},
		{"names", 2, `{"AppendBinary":1,"appendBinary":2,"x int }; var y = ` + "`" + `%!":3,"値":"x","_":1e300}`},
		{"empty", 3, `{}`},
	} {
		m := schema.Template(c.template)
		payload, err := m.FromJSON(nil, []byte(c.json))
		check(t, err)
		vectors = append(vectors, Vector{
			Dir: "everything", Name: c.name, Message: m.Name, RoundTrip: true, Schema: schema, Payload: payload, JSON: []byte(c.json),
		})
	}
	return vectors
}

// Variants returns copies of that schema with a few attributes changed or added.
// Changing bytes at random, as a fuzzer does, seldom leaves XML that gets so far.
func Variants(n int) []string {
	random := rand.New(rand.NewPCG(3, 4))
	attribute := regexp.MustCompile(` (type|primitiveType|encodingType|presence|length|offset|sinceVersion|nullValue|minValue|maxValue)="[^"]*"`)
	choices := append(attribute.FindAllString(everything, -1), ` length="1"`, ` offset="3"`, ` nullValue="1"`, ` nullValue="NaN"`, ` minValue="-0"`, "")
	variants := make([]string, n)
	for i := range variants {
		variants[i] = attribute.ReplaceAllStringFunc(everything, func(old string) string {
			other := choices[random.IntN(len(choices))]
			switch name, _, _ := strings.Cut(old, "="); {
			case random.IntN(25) != 0:
				return old
			case strings.HasPrefix(other, name):
				return other
			}
			return old + other
		})
	}
	return variants
}
