// Package sbetest gives tests SBE messages whose values are known.
package sbetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
)

// Vector is one message, with the schema to read it by and what it holds.
type Vector struct {
	Dir, Name, Message string
	RoundTrip          bool     // encoding JSON gives Payload
	Nulls              []string // JSON pointers

	Schema  *sbe.Schema
	Payload []byte
	JSON    []byte // as the reference prints it, but with null at each of Nulls
}

// Vectors returns the messages that other implementations wrote. It skips the
// test if they are absent, except in CI.
func Vectors(t testing.TB) []Vector {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	folder := filepath.Join(filepath.Dir(here), "../../../../../shared/vectors/sbe")
	if _, err := os.Stat(folder); err != nil && os.Getenv("CI") != "true" {
		t.Skip("the SBE vectors are not beside this checkout")
	}
	read := func(path ...string) []byte {
		data, err := os.ReadFile(filepath.Join(folder, filepath.Join(path...)))
		check(t, err)
		return data
	}
	var vectors []Vector
	schemas := map[string]*sbe.Schema{}
	for line := range bytes.Lines(read("index.jsonl")) {
		var v Vector
		check(t, json.Unmarshal(line, &v))
		if schemas[v.Dir] == nil {
			schema, err := sbe.Load(filepath.Join(folder, v.Dir, "schema.xml"))
			check(t, err)
			schemas[v.Dir] = schema
		}
		v.Schema, v.Payload = schemas[v.Dir], read(v.Dir, v.Name+".bin")
		v.JSON = withNulls(t, read(v.Dir, v.Name+".json"), "", v.Nulls)
		vectors = append(vectors, v)
	}
	if len(vectors) != 41 {
		t.Fatalf("there are %d vectors, want 41", len(vectors))
	}
	return vectors
}

// withNulls returns the value at a pointer with null at each of nulls, keeping its keys' order.
func withNulls(t testing.TB, value []byte, pointer string, nulls []string) []byte {
	if slices.Contains(nulls, pointer) {
		return []byte("null")
	}
	if !slices.ContainsFunc(nulls, func(null string) bool { return strings.HasPrefix(null, pointer+"/") }) {
		return value
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	opening, err := decoder.Token()
	check(t, err)
	var out []byte
	copied := 0
	for i := 0; decoder.More(); i++ {
		step := strconv.Itoa(i)
		if opening == json.Delim('{') {
			key, err := decoder.Token()
			check(t, err)
			step = key.(string)
		}
		var member json.RawMessage
		check(t, decoder.Decode(&member))
		end := int(decoder.InputOffset())
		out = append(append(out, value[copied:end-len(member)]...), withNulls(t, member, pointer+"/"+step, nulls)...)
		copied = end
	}
	return append(out, value[copied:]...)
}

// Tokens returns JSON's tokens in order, with numbers exact but free of spelling: 4.0 is 4.
func Tokens(t testing.TB, text []byte) []any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tokens []any
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return tokens
		}
		check(t, err)
		if n, ok := token.(json.Number); ok {
			exact, _ := new(big.Rat).SetString(n.String())
			token = json.Number(exact.RatString())
		}
		tokens = append(tokens, token)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
