package registry_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/examples/sbe/quote"
	"github.com/ordo-bus/ordo/internal/codec/codectest"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

var quoteXML = new(quote.Quote).SBESchema()

// bus keeps the last value of each topic, as the cache does.
type bus struct {
	*registry.Registry
	t      *testing.T
	cached []wire.Record
	stored int
}

func newBus(t *testing.T) *bus { return &bus{Registry: registry.New(), t: t} }

func (b *bus) Commit(records []byte) (uint64, error) {
	for r := range wire.Records(records) {
		b.cached = slices.DeleteFunc(b.cached, func(old wire.Record) bool { return slices.Equal(old.Key(), r.Key()) })
		if b.stored++; !r.Voided() {
			b.cached = append(b.cached, r)
		}
		if err := b.Fold(r); err != nil {
			return 0, err
		}
	}
	return uint64(b.stored), nil
}

// restart goes on with a registry made from the cached values alone.
func (b *bus) restart() {
	b.t.Helper()
	before := b.List(wire.ListTypes{})
	b.Registry = registry.New()
	for _, r := range b.cached {
		if err := b.Fold(r); err != nil {
			b.t.Fatal(err)
		}
	}
	if after := b.List(wire.ListTypes{}); !reflect.DeepEqual(before, after) {
		b.t.Fatalf("%+v became %+v", before, after)
	}
}

func (b *bus) definitions() (count int) {
	for _, r := range b.cached {
		if r.Type() == wire.TypeSchema {
			count++
		}
	}
	return count
}

// add wants the outcome, or the refusal, to hold some text. It then restarts.
func (b *bus) add(request wire.AddSchema, want string) {
	b.t.Helper()
	stored := b.stored
	list, err := b.Add(request, b)
	got := fmt.Sprint(err)
	for _, t := range list.Types {
		got += fmt.Sprintf(" %s %s v%d %s;", t.Name, t.ID(), t.Version, t.Change)
	}
	if !strings.Contains(got, want) || (err != nil || request.DryRun) && b.stored != stored {
		b.t.Fatalf("got %q and %d records, want %q", got, b.stored-stored, want)
	}
	b.restart()
}

func (b *bus) retire(name string) {
	b.t.Helper()
	if _, err := b.Retire(wire.RetireType{Name: name}, b); err != nil {
		b.t.Fatal(err)
	}
	b.restart()
}

func quotes(replacements ...string) wire.AddSchema {
	return wire.AddSchema{Encoding: wire.EncodingSBE, Definition: []byte(strings.NewReplacer(replacements...).Replace(quoteXML))}
}

func dtoOf(name string, fields ...string) wire.AddSchema {
	for i, field := range fields {
		fields[i] = fmt.Sprintf(`{"name":%q,"type":"int64"}`, field)
	}
	return wire.AddSchema{
		Encoding: wire.EncodingDTO, Types: []wire.NewType{{Name: name}}, Definition: fmt.Appendf(nil, `{"format":1,"fields":[%s]}`, strings.Join(fields, ",")),
	}
}

func TestAnSBESchemaEvolvesWholeOrNotAtAll(t *testing.T) {
	b := newBus(t)
	newer := quotes(`version="0"`, `version="1"`, `<group name="levels"`, `<field name="depth" id="20" type="uint8" sinceVersion="1"/><group name="levels"`)
	dry := quotes()
	dry.DryRun = true
	b.add(dry, "Quote 7.1 v1 added; Book 7.2 v1 added")
	b.add(quotes(), "Quote 7.1 v1 added; Book 7.2 v1 added")
	stored := b.stored
	if b.add(quotes(), "Quote 7.1 v1 unchanged; Book 7.2 v1 unchanged"); b.stored != stored {
		t.Error("the same schema was stored again")
	}
	b.add(quotes(`version="0"`, `version="1"`, `id="13" type="uint32"`, `id="13" type="int32"`), "levels.size")
	b.add(newer, "Book 7.2 v2 updated")
	b.add(quotes(), "Book 7.2 v2 unchanged")
	if b.definitions() != 1 {
		t.Errorf("%d definitions are kept for one that is in use", b.definitions())
	}
	old, _ := new(quote.Book).AppendBinary(nil)
	if got, err := b.ToJSON(wire.NewTypeID(7, 2), message.Bytes(old)); err != nil || !strings.Contains(got.String(), `"depth":null`) {
		t.Errorf("an older message reads as %s, %v", got, err)
	}
}

func TestADTOMayBeAnEarlierVersionButLosesNoField(t *testing.T) {
	b := newBus(t)
	b.add(dtoOf("T", "a", "b"), "T 65539.1 v1 added")
	b.add(dtoOf("Twin", "a", "b"), "Twin 65539.2 v1 added")
	b.add(dtoOf("T", "b", "a"), "v1 unchanged")
	b.add(dtoOf("T", "a", "b", "c"), "v2 updated")
	b.add(dtoOf("T", "a", "b"), "v2 unchanged")
	b.add(dtoOf("T", "b", "a"), "v2 unchanged")
	b.add(dtoOf("T", "a", "c"), `"b" would be gone`)
	if _, err := b.FromJSON(wire.NewTypeID(wire.SchemaDTO, 2), message.JSON([]byte(`{"a":1}`))); err != nil {
		t.Errorf("a type lost the definition that it shared: %v", err)
	}
}

func TestARetiredTypeKeepsItsIDsAndItsDefinition(t *testing.T) {
	b, id := newBus(t), wire.NewTypeID(7, 1)
	b.add(quotes(), "added")
	b.add(dtoOf("Quote", "a"), "encoding is sbe, not dto")
	b.add(quotes(`id="7" version`, `id="8" version`), "ids are 7.1, not 8.1")
	if b.retire("Quote"); b.Accepts(id) || !b.AcceptsVoid(id) {
		t.Error("a retired type takes voids, and only voids")
	}
	b.add(quotes(`name="Quote"`, `name="Price2"`), "the ids 7.1 belong to the sbe type Quote")
	b.add(quotes(`name="bidSize" id="5" type="uint32"`, `name="bidSize" id="5" type="int32"`), "another schema id or template id")
	b.add(dtoOf("Quote", "a"), "Quote 65539.1 v1 added")
	if _, err := b.Retire(wire.RetireType{Name: "Quote", TypeIDs: id.IDs()}, b); err != nil || !b.Accepts(wire.NewTypeID(wire.SchemaDTO, 1)) {
		t.Errorf("a repeated call retired the name's next type: %v", err)
	}
	old, _ := new(quote.Quote).AppendBinary(nil)
	if got, err := b.ToJSON(id, message.Bytes(old)); err != nil || !got.IsJSON() || b.TypeName(id) != "Quote" || b.AcceptsVoid(id) {
		t.Errorf("a retired type's message reads as %s, %v", got, err)
	}
	b.retire("Quote")
	if b.add(quotes(), "Quote 7.1 v1 added"); !b.Accepts(id) {
		t.Error("the same definition did not bring its type back")
	}
}

func TestACustomTypeMayGainDescriptors(t *testing.T) {
	b := newBus(t)
	order := []wire.NewType{{Name: "Order", TypeIDs: wire.TypeIDs{SchemaID: 40, TemplateID: 1}}}
	custom := wire.AddSchema{Encoding: wire.EncodingCustom, Types: order}
	b.add(custom, "Order 40.1 v1 added")
	if got, err := b.ToJSON(order[0].ID(), message.Bytes([]byte{0x10, 5})); err != nil || got.IsJSON() {
		t.Errorf("with no decoder: %s, %v", got, err)
	}
	if _, err := b.FromJSON(order[0].ID(), message.JSON([]byte(`{}`))); err == nil {
		t.Error("JSON was taken for an unknown codec")
	}
	b.add(wire.AddSchema{Encoding: wire.EncodingProtobuf, Types: order, Definition: codectest.Descriptors(t, codectest.Shop)}, "v2 updated")
	b.add(custom, "v2 unchanged")
	if got, err := b.ToJSON(order[0].ID(), message.Bytes([]byte{0x10, 5})); err != nil || !strings.Contains(got.String(), `"qty":5`) {
		t.Errorf("with descriptors: %s, %v", got, err)
	}
}

func TestARequestThatMakesNoSense(t *testing.T) {
	b := newBus(t)
	of := func(encoding string, types ...wire.NewType) wire.AddSchema {
		return wire.AddSchema{Encoding: encoding, Types: types}
	}
	ids := wire.TypeIDs{SchemaID: 9, TemplateID: 9}
	b.add(of("avro", wire.NewType{Name: "A"}), "not an encoding")
	b.add(of(wire.EncodingCustom), "0 types")
	b.add(of(wire.EncodingCustom, wire.NewType{Name: "ordo.key"}), "Ordo's own")
	b.add(of(wire.EncodingCustom, wire.NewType{Name: "A", TypeIDs: wire.TypeKey.IDs()}), "Ordo's own range")
	b.add(of(wire.EncodingFlexible, wire.NewType{Name: "A", TypeIDs: ids}), "cannot be chosen")
	b.add(of(wire.EncodingCustom, wire.NewType{Name: "A"}, wire.NewType{Name: "A"}), "two types")
	b.add(of(wire.EncodingCustom, wire.NewType{Name: "A", TypeIDs: ids}, wire.NewType{Name: "B", TypeIDs: ids}), "belong to")
	b.add(of(wire.EncodingCustom, wire.NewType{Name: "A", Description: strings.Repeat("x", 1025)}), "description is over")
	b.add(quotes("<types>", `<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="add_test.go"/><types>`), "include")
}

func TestJSONTypesCostNoAllocation(t *testing.T) {
	b := newBus(t)
	id, _ := b.Type("T", wire.SchemaJSON, b)
	payload := message.JSON([]byte(`{"a":1}`))
	if n := testing.AllocsPerRun(10, func() {
		_, _ = b.ToJSON(id, payload)
		_, _ = b.FromJSON(id, payload)
		b.Accepts(id)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
