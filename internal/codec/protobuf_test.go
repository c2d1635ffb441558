package codec_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ordo-bus/ordo/internal/codec"
	"github.com/ordo-bus/ordo/internal/codec/codectest"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

func order(t testing.TB, replacements ...string) *codec.Type {
	t.Helper()
	schema, err := codec.Parse(wire.EncodingProtobuf, codectest.Descriptors(t, strings.NewReplacer(replacements...).Replace(codectest.Shop)))
	if err != nil {
		t.Fatal(err)
	}
	found, err := schema.Type("Order")
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestProtobufKeepsDigitsAndShowsEveryField(t *testing.T) {
	o := order(t)
	data, err := o.Encode(message.JSON([]byte(`{"orderId":"é1","qty":9007199254740993,"side":"SELL","legs":[{"price":"NaN"}],"placed":"2026-03-01T09:30:00Z"}`)))
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"order_id":"é1","qty":9007199254740993,"price":0,"side":"SELL",` +
		`"legs":[{"order_id":"","qty":0,"price":"NaN","side":"BUY","legs":[],"placed":null}],"placed":"2026-03-01T09:30:00Z"}`
	got, err := o.Decode(message.Bytes(data))
	if err != nil || got.String() != want {
		t.Fatalf("got %s, %v", got, err)
	}
	if again, err := o.Encode(got); err != nil || !bytes.Equal(again, data) {
		t.Errorf("its own JSON encodes to %x, not %x: %v", again, data, err)
	}
}

func TestProtobufRefusesByName(t *testing.T) {
	o := order(t)
	for text, want := range map[string]string{
		`{"order_id":"ééééé","qty":1.5}`: "field qty: ", `{"side":"HOLD","qty":1}`: "field side: ",
		`{"qty":1,"qyt":1}`: "field qyt: ", `{"legs":[{"price":true}]}`: "field legs: ", `{"placed":"noon"}`: "field placed: ",
	} {
		_, err := o.Encode(message.JSON([]byte(text)))
		wantError(t, err, want)
	}
	_, err := o.Decode(message.Bytes([]byte{0x0a, 0xff, 0xff, 0xff, 0xff, 0x07}))
	wantError(t, err, "not a valid Order")
	_, err = o.Decode(message.Bytes(bytes.Repeat([]byte{0x2a, 0}, 1<<20)))
	wantError(t, err, "more than 1048576 values")
}

func TestProtobufEvolution(t *testing.T) {
	for _, c := range []struct{ from, to, refusal string }{
		{"# more fields", `field { name: "note" number: 7 type: TYPE_STRING }`, ""},
		{`number: 1 } }`, `number: 1 } value { name: "SHORT" number: 2 } }`, ""},
		{"TYPE_INT64", "TYPE_INT32", `"qty" was int64 and would be int32`},
		{`name: "qty"`, `name: "quantity"`, `"qty" would give its number 2 to "quantity"`},
		{`field { name: "price" number: 3 type: TYPE_DOUBLE }`, "", `"price" would be gone`},
		{"label: LABEL_REPEATED", "", `"legs" was repeated message`},
		{"SELL", "OFFER", `"side" would lose its value SELL`},
	} {
		if err := codec.CheckCompatible(order(t), order(t, c.from, c.to)); c.refusal != "" {
			wantError(t, err, c.refusal)
		} else if err != nil {
			t.Errorf("%s: %v", c.to, err)
		}
	}
}

func TestADescriptorSetMustBeWhole(t *testing.T) {
	missing := codectest.Descriptors(t, strings.Replace(codectest.Shop, "google/protobuf/timestamp", "other", 1))
	for _, definition := range [][]byte{nil, []byte("message Order {}"), missing} {
		_, err := codec.Parse(wire.EncodingProtobuf, definition)
		wantError(t, err, "--include_imports")
	}
}

// richOrder has a field of each further kind.
var richOrder = []string{
	`dependency: "google/protobuf/timestamp.proto"`,
	`dependency: ["google/protobuf/timestamp.proto", "google/protobuf/any.proto", "google/protobuf/struct.proto", "google/protobuf/wrappers.proto"]`,
	"# more fields", `field { name: "any" number: 7 type_name: ".google.protobuf.Any" }
	field { name: "free" number: 8 type_name: ".google.protobuf.Struct" }
	field { name: "boxed" number: 9 type_name: ".google.protobuf.UInt64Value" }
	field { name: "ticks" number: 10 label: LABEL_REPEATED type: TYPE_INT32 }
	field { name: "tags" number: 11 label: LABEL_REPEATED type_name: ".shop.Order.TagsEntry" }
	field { name: "raw" number: 12 type: TYPE_BYTES oneof_index: 0 } field { name: "rate" number: 13 type: TYPE_FLOAT oneof_index: 0 }
	oneof_decl { name: "either" }
	nested_type { name: "TagsEntry" options { map_entry: true } field { name: "key" number: 1 type: TYPE_SINT64 } field { name: "value" number: 2 type: TYPE_BOOL } }`,
}

const richJSON = `{"order_id":"a","side":"SELL","legs":[{"raw":"AQ=="}],"placed":"2026-03-01T09:30:00Z","any":{"@type":"x/shop.Order","qty":5},` +
	`"free":{"a":[1,null]},"boxed":"7","ticks":[-1,2],"tags":{"-3":true},"rate":0.1}`

// inAny returns an Order whose field any holds this one.
func inAny(order []byte) []byte {
	return protowire.AppendBytes([]byte{7<<3 | 2}, protowire.AppendBytes([]byte("\x0a\x0cx/shop.Order\x12"), order))
}

func TestProtobufLimitsReachIntoAny(t *testing.T) {
	o := order(t, richOrder...)
	var nested, legs []byte
	for depth := range 200 {
		nested, legs = inAny(nested), protowire.AppendBytes([]byte{5<<3 | 2}, legs)
		if _, err := o.ToJSON(nil, nested); depth == 40 && err != nil {
			t.Fatal(err)
		}
	}
	for _, payload := range [][]byte{nested, legs} {
		_, err := o.ToJSON(nil, payload)
		wantError(t, err, "nested more than 100 deep")
	}
	_, err := o.ToJSON(nil, inAny(bytes.Repeat([]byte{0x2a, 0}, 1<<20)))
	wantError(t, err, "more than 1048576 values")
}

func TestProtobufStoresOnlyWhatItCanRead(t *testing.T) {
	o := order(t, richOrder...)
	for _, text := range []string{`{"order_id":"` + strings.Repeat("{", 1<<18) + `"}`, `{"ticks":[` + strings.Repeat("-1,", 110_000) + `-1]}`} {
		if _, err := o.Encode(message.JSON([]byte(text))); err != nil {
			t.Errorf("%.30s: %v", text, err)
		}
	}
	_, err := o.Encode(message.JSON([]byte(`{"free":` + strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 41))))
	wantError(t, err, "nested more than 100 deep")
}

// Whatever JSON is taken, or is printed for a payload, comes back the same by way of bytes.
func FuzzProtobufPayload(f *testing.F) {
	o := order(f, richOrder...)
	data, err := o.FromJSON(nil, []byte(richJSON))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Add([]byte(richJSON))
	f.Fuzz(func(t *testing.T, data []byte) {
		if made, err := o.Encode(message.JSON(data)); err == nil {
			data = made
		}
		text, err := o.ToJSON(nil, data)
		if err != nil {
			return
		}
		data, err = o.Encode(message.JSON(text))
		if again, _ := o.ToJSON(nil, data); err != nil || !bytes.Equal(again, text) {
			t.Fatalf("%s comes back as %s, %v", text, again, err)
		}
	})
}

// A definition that is taken can be described, compared and used.
func FuzzDefinition(f *testing.F) {
	f.Add(codectest.Descriptors(f, strings.NewReplacer(richOrder...).Replace(codectest.Shop)), []byte(richJSON))
	f.Add([]byte(`{"format":1,"fields":[{"name":"a","key":1,"type":"map","of":{"type":"list","length":1,"of":{"type":"struct","fields":[{"name":"b","type":"any"}]}}}]}`),
		[]byte(`{"a":{"k":[{"b":1}]}}`))
	f.Fuzz(func(t *testing.T, definition, payload []byte) {
		for _, encoding := range []string{wire.EncodingProtobuf, wire.EncodingDTO} {
			schema, err := codec.Parse(encoding, definition)
			if err != nil {
				continue
			}
			again, err := codec.Parse(encoding, schema.Definition)
			if err != nil {
				t.Fatal(err)
			}
			for i, one := range schema.Types {
				if _, err := json.Marshal(one.Fields()); err != nil {
					t.Fatal(err)
				}
				if err := codec.CheckCompatible(one, again.Types[i]); err != nil {
					t.Fatal(err)
				}
				_, _ = one.Decode(message.Bytes(payload))
				if made, err := one.Encode(message.JSON(payload)); err == nil {
					if _, err := one.Decode(message.Bytes(made)); err != nil {
						t.Fatalf("%s is stored, and cannot be read: %v", payload, err)
					}
				}
			}
		}
	})
}
