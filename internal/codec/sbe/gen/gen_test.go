package gen_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
	"github.com/ordo-bus/ordo/internal/codec/sbe/gen"
	"github.com/ordo-bus/ordo/internal/codec/sbe/sbetest"
)

func TestVectors(t *testing.T) { testGenerated(t, sbetest.Vectors(t)) }

func TestEveryFeature(t *testing.T) { testGenerated(t, sbetest.Everything(t)) }

type request struct {
	Message int
	Payload []byte
	Full    bool // or else only say if it decodes
}

type answer struct {
	DecodeError, EncodeError string
	Value                    value
	Schema, Type             string
	Encoded                  []byte
	Allocations              float64
}

// value is a Go value of the generated code, as reflection sees it.
type value struct {
	Text           string  // of a number, an enum or a string
	Parts          []value // of a struct, an array or a slice
	Constants      map[string]value
	Zero, Optional bool
}

// testGenerated compiles the code for the vectors' schemas, and runs it on the
// vectors. On damaged copies it must give the verdict that the run-time codec gives.
func testGenerated(t *testing.T, vectors []sbetest.Vector) {
	random := rand.New(rand.NewPCG(1, 2))
	folder, messages := writeModule(t, vectors)
	var requests []request
	for _, v := range vectors {
		requests = append(requests, request{slices.Index(messages, v.Schema.Message(v.Message)), v.Payload, true})
	}
	for _, whole := range requests[:len(vectors)] {
		for i := range whole.Payload {
			requests = append(requests, request{whole.Message, whole.Payload[:i], false})
			for _, b := range []byte{0, 0xff, byte(random.Uint32())} {
				damaged := bytes.Clone(whole.Payload)
				damaged[i] = b
				requests = append(requests, request{whole.Message, damaged, false})
			}
		}
	}
	answers := drive(t, folder, requests)

	for i, v := range vectors {
		t.Run(v.Dir+"/"+v.Name, func(t *testing.T) {
			a, m := answers[i], v.Schema.Message(v.Message)
			if a.DecodeError+a.EncodeError != "" {
				t.Fatal(a.DecodeError, a.EncodeError)
			}
			got := renderer{t, versionOf(v)}.body(&m.Body, a.Value)
			if diff := cmp.Diff(sbetest.Tokens(t, v.JSON), sbetest.Tokens(t, []byte(got))); diff != "" {
				t.Errorf("decoded (-want +got):\n%s", diff)
			}
			if v.RoundTrip && !bytes.Equal(a.Encoded, v.Payload) {
				t.Errorf("encoded %x\nwant    %x", a.Encoded, v.Payload)
			}
			if a.Allocations != 0 {
				t.Errorf("%v allocations", a.Allocations)
			}
			if a.Schema != v.Schema.Text || a.Type != fmt.Sprintln(m.Name, v.Schema.ID, m.TemplateID) {
				t.Errorf("the type is %s, and the schema\n%s", a.Type, a.Schema)
			}
		})
	}
	for i, r := range requests {
		if _, err := messages[r.Message].ToJSON(nil, r.Payload); (err == nil) != (answers[i].DecodeError == "") {
			t.Fatalf("for %x the run-time codec says %v, and generated code %q", r.Payload, err, answers[i].DecodeError)
		}
	}
}

func versionOf(v sbetest.Vector) uint32 {
	slot := v.Schema.Header.Version
	b := bytes.Clone(v.Payload[slot.Offset:][:slot.Size])
	if v.Schema.Order == sbe.BigEndian {
		slices.Reverse(b)
	}
	return binary.LittleEndian.Uint32(append(b, 0, 0, 0))
}

// writeModule returns the folder of a module that needs no other, and its driver's messages.
func writeModule(t *testing.T, vectors []sbetest.Vector) (folder string, messages []*sbe.Message) {
	folder = t.TempDir()
	check(t, os.CopyFS(folder, os.DirFS("testdata/driver")))
	var imports, list string
	for _, v := range vectors {
		if slices.Contains(messages, v.Schema.Messages[0]) {
			continue
		}
		pkg := "p" + strconv.Itoa(len(messages))
		source, err := gen.Source(v.Schema, pkg)
		check(t, err)
		check(t, os.Mkdir(filepath.Join(folder, pkg), 0o755))
		check(t, os.WriteFile(filepath.Join(folder, pkg, "sbe.go"), source, 0o644))
		imports += fmt.Sprintf("import %q\n", "driver/"+pkg)
		for _, name := range messageTypes(t, source) {
			list += fmt.Sprintf("&%s.%s{},\n", pkg, name)
		}
		messages = append(messages, v.Schema.Messages...)
	}
	registry := "package main\n" + imports + "func init() { messages = []message{\n" + list + "} }\n"
	check(t, os.WriteFile(filepath.Join(folder, "messages.go"), []byte(registry), 0o644))
	check(t, os.WriteFile(filepath.Join(folder, "go.mod"), []byte("module driver\n\ngo 1.24\n"), 0o644))
	return folder, messages
}

func messageTypes(t *testing.T, source []byte) (names []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	check(t, err)
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && f.Name.Name == "PayloadType" {
			names = append(names, f.Recv.List[0].Type.(*ast.StarExpr).X.(*ast.Ident).Name)
		}
	}
	return names
}

func drive(t *testing.T, folder string, requests []request) (answers []answer) {
	input, err := json.Marshal(requests)
	check(t, err)
	var stderr strings.Builder
	run := exec.CommandContext(t.Context(), "go", "run", ".")
	run.Dir, run.Stdin, run.Stderr = folder, bytes.NewReader(input), &stderr
	run.Env = append(os.Environ(), "GOWORK=off", "GOPROXY=off")
	output, err := run.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	check(t, json.Unmarshal(output, &answers))
	return answers
}

// renderer writes a value as the JSON that the vectors state.
type renderer struct {
	t       *testing.T
	version uint32
}

func quoted(text string) string {
	out, _ := json.Marshal(text)
	return string(out)
}

func (r renderer) member(m sbe.Member, v value, render func() string) string {
	if m.Since <= r.version {
		return quoted(m.Name) + ":" + render()
	}
	if !v.Zero {
		r.t.Errorf("the writer had no %s, yet it holds %+v", m.Name, v)
	}
	return quoted(m.Name) + ":null"
}

func (r renderer) body(b *sbe.Body, v value) string {
	var members []string
	parts := v.Parts
	next := func() (part value) {
		part, parts = parts[0], parts[1:]
		return part
	}
	for _, f := range b.Fields {
		part := v.Constants[strings.ToUpper(f.Name[:1])+f.Name[1:]]
		if f.Constant == nil {
			part = next()
		}
		members = append(members, r.member(f.Member, part, func() string { return r.field(f, part) }))
	}
	for _, g := range b.Groups {
		part := next()
		members = append(members, r.member(g.Member, part, func() string {
			return list(part, func(entry value) string { return r.body(&g.Body, entry) })
		}))
	}
	for _, d := range b.Data {
		part := next()
		members = append(members, r.member(d.Member, part, func() string { return quoted(text(d.Charset, part.Parts)) }))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func list(v value, render func(value) string) string {
	var elements []string
	for _, part := range v.Parts {
		elements = append(elements, render(part))
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func text(charset *sbe.Charset, parts []value) string {
	var b []byte
	var units []uint16
	for _, part := range parts {
		n, _ := strconv.Atoi(part.Text)
		b, units = append(b, byte(n)), append(units, uint16(n))
	}
	switch {
	case charset == nil:
		return hex.EncodeToString(b)
	case charset.Name == "UTF-16LE":
		units = units[:len(b)/2]
		_, _ = binary.Decode(b, binary.LittleEndian, units)
		fallthrough
	case charset.Name == "ISO-8859-1":
		return string(utf16.Decode(units))
	}
	return string(b)
}

func number(v value) string {
	if word, ok := map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}[v.Text]; ok {
		return quoted(word)
	}
	return v.Text
}

func (r renderer) field(f *sbe.Field, v value) string {
	if v.Zero && (v.Optional || f.Optional && f.Type.Kind == sbe.Text) {
		return "null"
	}
	if v.Optional {
		v = v.Parts[0]
	}
	switch t := f.Type; {
	case t.Kind == sbe.Enum, t.Kind == sbe.Text && f.Constant != nil:
		return quoted(v.Text)
	case t.Kind == sbe.Text:
		if t.Length == 1 {
			v.Parts = []value{v}
		}
		return quoted(strings.TrimRight(text(t.Charset, v.Parts), "\x00"))
	case t.Kind == sbe.Array:
		return list(v, func(element value) string {
			if f.Optional && element.Text == t.Primitive.Format(t.Null) {
				return "null"
			}
			return number(element)
		})
	case t.Kind == sbe.Set:
		bits, _ := strconv.ParseUint(v.Text, 10, 64)
		var choices []string
		for _, c := range t.Values {
			choices = append(choices, fmt.Sprintf("%s:%t", quoted(c.Name), bits>>c.Bits&1 == 1))
		}
		return "{" + strings.Join(choices, ",") + "}"
	case t.Kind == sbe.Composite:
		return r.body(&sbe.Body{Fields: t.Members}, v)
	}
	return number(v)
}

func TestTextFromTheSchemaStaysData(t *testing.T) {
	source, err := gen.Source(sbetest.Everything(t)[0].Schema, "")
	check(t, err)
	for line := range strings.Lines(string(source)) {
		for _, start := range []string{"//go:", "// +build", "func init"} {
			if strings.HasPrefix(strings.TrimSpace(line), start) {
				t.Errorf("the source has the line %q", line)
			}
		}
	}
	if !bytes.Contains(source, []byte("\npackage messages\n")) {
		t.Error("a keyword was not replaced as the package's name")
	}
	if _, err := gen.Source(sbetest.Everything(t)[0].Schema, "p; var x int"); err == nil {
		t.Error("code was taken as a package name")
	}
}

func TestGeneratedCodeRefusesByName(t *testing.T) {
	v := sbetest.Everything(t)[0]
	folder, _ := writeModule(t, []sbetest.Vector{v})
	var requests []request
	var want []string
	for _, f := range v.Schema.Message(v.Message).Fields {
		if message, ok := map[string]string{
			"percent": "All.percent: -16 is not from 0 to 100",
			"pair":    "All.pair: -4096 is not from -5 to 32767",
			"side":    "All.side: Side(240) is not a value of the enum",
			"outer":   "All.outer.inner.share: -16 is not from 0 to 100",
		}[f.Name]; ok {
			payload := bytes.Clone(v.Payload)
			payload[v.Schema.Header.Size+f.Offset] = 0xf0
			requests, want = append(requests, request{0, payload, true}), append(want, message)
		}
	}
	var got []string
	for _, a := range drive(t, folder, requests) {
		got = append(got, a.EncodeError)
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got) != 4 {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
