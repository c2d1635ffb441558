package sbe_test

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/codec/sbe"
	"github.com/ordo-bus/ordo/internal/codec/sbe/sbetest"
)

func TestVectors(t *testing.T) { testMessages(t, sbetest.Vectors(t)) }

func TestEveryFeature(t *testing.T) { testMessages(t, sbetest.Everything(t)) }

func testMessages(t *testing.T, vectors []sbetest.Vector) {
	for _, v := range vectors {
		t.Run(v.Dir+"/"+v.Name, func(t *testing.T) {
			m, err := v.Schema.MessageOf(v.Payload)
			if err != nil {
				t.Fatal(err)
			}
			if m.Name != v.Message {
				t.Fatalf("the message is %s, want %s", m.Name, v.Message)
			}
			got, err := m.ToJSON(nil, v.Payload)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(sbetest.Tokens(t, v.JSON), sbetest.Tokens(t, got)); diff != "" {
				t.Errorf("decoded (-want +got):\n%s", diff)
			}
			if !v.RoundTrip {
				return
			}
			for _, object := range [][]byte{v.JSON, got} {
				if encoded, err := m.FromJSON(nil, object); err != nil || !bytes.Equal(encoded, v.Payload) {
					t.Errorf("%s\nencoded %x, %v\nwant    %x", object, encoded, err, v.Payload)
				}
			}
			for n := range len(v.Payload) {
				if out, err := m.ToJSON(nil, v.Payload[:n]); err == nil {
					t.Fatalf("the first %d bytes decoded as %s", n, out)
				}
			}
		})
	}
}

func TestPublishedVersionsAreCompatible(t *testing.T) {
	schemas := map[string]*sbe.Schema{}
	for _, v := range sbetest.Vectors(t) {
		schemas[v.Dir] = v.Schema
	}
	pairs := [][2]string{
		{"car", "car-extension"}, {"group-with-data", "group-with-data-extension"},
		{"conformance-v0", "conformance-v1"}, {"conformance-v1", "conformance-v2"}, {"conformance-v0", "conformance-v2"},
	}
	for _, pair := range pairs {
		for _, older := range schemas[pair[0]].Messages {
			newer := schemas[pair[1]].Message(older.Name)
			if err := sbe.CheckCompatible(older, newer); err != nil {
				t.Errorf("%v: %v", pair, err)
			}
			if sbe.CheckCompatible(newer, older) == nil {
				t.Errorf("%v: %s may go back a version", pair, older.Name)
			}
		}
	}
}
