package codec_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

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

func FuzzProtobufPayload(f *testing.F) {
	o := order(f)
	f.Add([]byte("\x0a\x02ab\x10\x05\x2a\x02\x20\x01\x32\x02\x08\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := o.ToJSON(nil, data); err == nil && !json.Valid(text) {
			t.Fatalf("%x gives %s", data, text)
		}
	})
}
