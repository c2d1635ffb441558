package quote_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/ordo-bus/ordo/examples/sbe/quote"
)

func Example() {
	symbol, _ := quote.NewSymbol("EUR/USD")
	sent := quote.Quote{Symbol: symbol, Bid: quote.Price{Mantissa: 108410}, ValidForMs: quote.Some[uint16](250)}
	payload, _ := sent.AppendBinary(nil)

	var got quote.Quote
	if err := got.UnmarshalBinary(payload); err != nil {
		fmt.Println(err)
	}
	fmt.Println(len(payload), got.Symbol, got.Bid.Mantissa, got.Bid.Exponent(), got.State, got.ValidForMs.Value)
	// Output: 51 EUR/USD 108410 -5 Firm 250
}

var (
	eurUSD, _ = quote.NewSymbol("EUR/USD")

	aQuote = quote.Quote{
		Time: 1767225600123456789, Symbol: eurUSD, Bid: quote.Price{Mantissa: 108410}, Ask: quote.Price{Mantissa: 108430},
		BidSize: 1_000_000, AskSize: 2_500_000, State: quote.StateIndicative, ValidForMs: quote.Some[uint16](250),
	}
	aBook = quote.Book{
		Time: 1767225600123456789, Symbol: eurUSD, Flags: quote.BookFlagsSnapshot, Venue: []byte("Zürich"),
		Levels: []quote.BookLevelsEntry{
			{Side: quote.SideBid, Price: quote.Price{Mantissa: 108410}, Size: 1_000_000},
			{Side: quote.SideAsk, Price: quote.Price{Mantissa: 108430}, Size: 2_500_000},
		},
	}
)

type message interface {
	AppendBinary([]byte) ([]byte, error)
	UnmarshalBinary([]byte) error
}

func TestRoundTripAllocatesNothing(t *testing.T) {
	for sent, got := range map[message]message{&aQuote: &quote.Quote{}, &aBook: &quote.Book{}} {
		var payload []byte
		allocations := testing.AllocsPerRun(100, func() { // its first run, which is not counted, sizes the slices
			var err error
			if payload, err = sent.AppendBinary(payload[:0]); err != nil {
				t.Fatal(err)
			}
			if err := got.UnmarshalBinary(payload); err != nil {
				t.Fatal(err)
			}
		})
		clear(payload) // what was decoded must not share it
		if allocations != 0 || !reflect.DeepEqual(sent, got) {
			t.Errorf("sent %+v and got %+v, with %v allocations", sent, got, allocations)
		}
	}
}

func TestDecodingReplacesEverything(t *testing.T) {
	q, book := aQuote, quote.Book{Levels: make([]quote.BookLevelsEntry, 3), Venue: []byte("old")}
	for sent, got := range map[message]message{&quote.Quote{}: &q, &quote.Book{}: &book} {
		payload, err := sent.AppendBinary(nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := got.UnmarshalBinary(payload); err != nil {
			t.Fatal(err)
		}
	}
	if q != (quote.Quote{}) || len(book.Levels)+len(book.Venue) != 0 {
		t.Errorf("old values remain in %+v or %+v", q, book)
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	for want, m := range map[string]message{
		"Quote.state: State(9) is not a value of the enum":                                       &quote.Quote{State: 9},
		"Quote.validForMs: the value is how this field stores null, so it would be read as null": &quote.Quote{ValidForMs: quote.Some[uint16](65535)},
		"Book.levels.side: Side(0) is not a value of the enum":                                   &quote.Book{Levels: make([]quote.BookLevelsEntry, 1)},
		"Book.levels: 65536 entries are more than the 65535 that it holds":                       &quote.Book{Levels: make([]quote.BookLevelsEntry, 65536)},
		"Book.venue: 256 bytes are more than the 255 that it holds":                              &quote.Book{Venue: make([]byte, 256)},
	} {
		if out, err := m.AppendBinary([]byte("kept")); fmt.Sprint(err) != want || string(out) != "kept" {
			t.Errorf("got %q, %v; want %s", out, err, want)
		}
	}
	for _, text := range []string{"EUR/USD/X", "€", "A\x00B"} {
		if _, err := quote.NewSymbol(text); err == nil {
			t.Errorf("%q was taken as a Symbol", text)
		}
	}
}

// jsonQuote is aQuote as a program that uses JSON would hold it.
type jsonQuote struct {
	Time       uint64 `json:"time"`
	Symbol     string `json:"symbol"`
	Bid        int64  `json:"bid"`
	Ask        int64  `json:"ask"`
	BidSize    uint32 `json:"bidSize"`
	AskSize    uint32 `json:"askSize"`
	State      uint8  `json:"state"`
	ValidForMs uint16 `json:"validForMs"`
}

var aJSONQuote = jsonQuote{1767225600123456789, "EUR/USD", 108410, 108430, 1_000_000, 2_500_000, 1, 250}

func BenchmarkEncode(b *testing.B) {
	b.Run("sbe", func(b *testing.B) {
		b.ReportAllocs()
		var payload []byte
		for b.Loop() {
			var err error
			if payload, err = aQuote.AppendBinary(payload[:0]); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("json", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := json.Marshal(&aJSONQuote); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	b.Run("sbe", func(b *testing.B) {
		b.ReportAllocs()
		payload, _ := aQuote.AppendBinary(nil)
		var q quote.Quote
		for b.Loop() {
			if err := q.UnmarshalBinary(payload); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("json", func(b *testing.B) {
		b.ReportAllocs()
		payload, _ := json.Marshal(&aJSONQuote)
		var q jsonQuote
		for b.Loop() {
			if err := json.Unmarshal(payload, &q); err != nil {
				b.Fatal(err)
			}
		}
	})
}
