package dto_test

import (
	"bytes"
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/codec/dto"
	"github.com/ordo-bus/ordo/message"
)

type audit struct {
	At time.Time `json:"at"`
}

type leg struct {
	Qty  int16   `cbor:"1,keyasint" json:"qty"`
	Rate float32 `cbor:"-2,keyasint"`
}

type trade struct {
	audit
	ID     uint64            `json:"id"`
	Delta  int               `json:"delta"`
	Price  float64           `json:"price"`
	Open   bool              `json:"open"`
	Legs   []leg             `json:"legs"`
	Labels map[string]string `json:"labels"`
	Hash   [2]byte           `json:"hash"`
	Host   netip.Addr        `json:"host"`
	Note   *string           `json:"note"`
	Extra  any               `json:"extra"`
	Empty  string            `json:"empty,omitempty"`
	Hidden func()            `json:"-"`
}

const tradeJSON = `{"at":"2026-03-01T09:30:00.000000001Z","id":18446744073709551615,"delta":-9223372036854775808,"price":1.0841,"open":true,` +
	`"legs":[{"qty":-300,"Rate":35.9}],"labels":{"desk":"\"fx\""},"hash":"AQI=","host":"127.0.0.1","note":null,"extra":{"a":["b",1.5]}}`

func shapeOf[T any](t testing.TB) *dto.Shape {
	t.Helper()
	definition, err := dto.Describe(reflect.TypeFor[T]())
	if err != nil {
		t.Fatal(err)
	}
	shape, err := dto.Parse(definition)
	if err != nil {
		t.Fatal(err)
	}
	return shape
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestTheStructAndItsShapeAgree(t *testing.T) {
	value := trade{
		audit: audit{time.Date(2026, 3, 1, 9, 30, 0, 1, time.UTC)}, ID: math.MaxUint64, Delta: math.MinInt, Price: 1.0841, Open: true,
		Legs: []leg{{-300, 35.9}}, Labels: map[string]string{"desk": `"fx"`}, Hash: [2]byte{1, 2},
		Host: netip.MustParseAddr("127.0.0.1"), Extra: map[string]any{"a": []any{"b", 1.5}},
	}
	shape := shapeOf[trade](t)
	data, err := dto.Append(nil, &value)
	if err != nil {
		t.Fatal(err)
	}
	if text, err := shape.ToJSON(nil, data); err != nil || string(text) != tradeJSON {
		t.Errorf("got %s, %v", text, err)
	}
	if made, err := shape.FromJSON(nil, []byte(tradeJSON)); err != nil || !bytes.Equal(made, data) {
		t.Errorf("JSON makes %x, and the struct %x: %v", made, data, err)
	}
	var back trade
	if err := dto.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(back, value) {
		t.Errorf("got %+v, %v", back, err)
	}
	for size := range data {
		if _, err := shape.ToJSON(nil, data[:size]); err == nil || dto.Unmarshal(data[:size], &back) == nil {
			t.Errorf("the first %d bytes pass for a whole payload", size)
		}
	}
}

func TestAValueThatDoesNotFitIsNamed(t *testing.T) {
	shape := shapeOf[trade](t)
	for text, want := range map[string]string{
		`{"id":-1}`: "id: -1", `{"delta":1.5}`: "delta: 1.5", `{"price":"cheap"}`: "price: ", `{"price":1e999}`: "price: ", `{"open":1}`: "open: ",
		`{"legs":[{},{"qty":32768}]}`: "legs[1].qty: 32768", `{"labels":{"a":1}}`: "labels.a: ", `{"hash":"AQID"}`: "hash: ",
		`{"at":"noon"}`: "at: ", `{"prise":1}`: `did you mean "price"`, `{"id":1,"id":2}`: "id: it is given twice", `[]`: "an object",
	} {
		_, err := shape.FromJSON(nil, []byte(text))
		wantError(t, err, want)
	}
	stored, _ := dto.Append(nil, map[string]any{"legs": []any{map[int]int{1: 40000}}})
	_, err := shape.ToJSON(nil, stored)
	wantError(t, err, "legs[0].qty: ")
	_, err = shape.ToJSON(nil, []byte("\xa1\x64legs\x9b\x7f\xff\xff\xff\xff\xff\xff\xff"))
	wantError(t, err, "not whole CBOR")
}

func TestAStructThatCannotBeDescribed(t *testing.T) {
	type tree struct{ Kids []tree }
	type twice struct {
		audit
		Again int `cbor:"at"`
	}
	type packed struct {
		_ struct{} `cbor:",toarray"`
	}
	for of, want := range map[reflect.Type]string{
		reflect.TypeFor[tree](): "holds itself", reflect.TypeFor[twice](): `"at" has the name`, reflect.TypeFor[packed](): "toarray",
		reflect.TypeFor[struct{ C chan int }](): `"C" is a chan int`, reflect.TypeFor[int](): "not a plain struct",
	} {
		_, err := dto.Describe(of)
		wantError(t, err, want)
	}
	_, err := dto.Parse([]byte(`{"format":1,"fields":[{"name":"a","type":"list"}]}`))
	wantError(t, err, "incomplete")
}

func TestOnlyAddingAFieldIsCompatible(t *testing.T) {
	type inner struct{ A, B int }
	older := shapeOf[struct{ Items []inner }](t)
	if err := dto.CheckCompatible(older, shapeOf[struct {
		First bool
		Items []*struct{ C, B, A int64 }
	}](t)); err != nil {
		t.Error(err)
	}
	wantError(t, dto.CheckCompatible(older, shapeOf[struct{ Items []struct{ A int } }](t)), `"Items.B" would be gone`)
	wantError(t, dto.CheckCompatible(older, shapeOf[struct{ Items []struct{ A, B int32 } }](t)), `"Items.A" was int64 and would be int32`)
	wantError(t, dto.CheckCompatible(shapeOf[leg](t), shapeOf[struct {
		Qty int16 `json:"qty"`
	}](t)), `"qty" would be stored under another key`)
}

func FuzzPayload(f *testing.F) {
	shape := shapeOf[trade](f)
	data, _ := shape.FromJSON(nil, []byte(tradeJSON))
	f.Add(data)
	f.Add([]byte(tradeJSON))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := shape.ToJSON(nil, data); err == nil && !json.Valid(text) {
			t.Fatalf("%x gives %s", data, text)
		}
		if payload, err := message.ParseJSON(data); err == nil {
			if made, err := shape.FromJSON(nil, payload.Bytes()); err == nil {
				if _, err := shape.ToJSON(nil, made); err != nil {
					t.Fatalf("%s is stored, and cannot be read: %v", data, err)
				}
			}
		}
	})
}

func TestJSONPastALimitIsRefusedWhereItPassesIt(t *testing.T) {
	shape := shapeOf[trade](t)
	_, err := shape.FromJSON(nil, []byte(`{"extra":`+strings.Repeat("[", 64)+strings.Repeat("]", 64)+`}`))
	wantError(t, err, "nested more than 64 deep")
	_, err = shape.FromJSON(nil, []byte(`{"extra":[0`+strings.Repeat(",0", 1<<20)+`]}`))
	wantError(t, err, "extra: it has more than 1048576 items")
}

func TestADefinitionHasNothingThatItsTypeCannotUse(t *testing.T) {
	for _, field := range []string{`"type":"map","of":{"type":"any"},"fields":[{"name":"b","type":"map"}]`, `"type":"bool","length":2`} {
		_, err := dto.Parse([]byte(`{"format":1,"fields":[{"name":"a",` + field + `}]}`))
		wantError(t, err, "unknown or incomplete type")
	}
}
