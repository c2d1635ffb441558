package rows

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
)

// order is 200 bytes with its line end.
const order = `{"id":1048576,"time":"2026-03-14T09:26:53Z","customer":"Northwind Traders","region":"emea","sku":"KB-2291-BLK",` +
	`"qty":12,"price":1249.95,"paid":true,"note":"leave it at the side door before midnight"}`

// shape is a way to write many orders.
type shape struct{ head, row, tail string }

var shapes = map[string]shape{
	"lines":        {row: order + "\n"},
	"spaced lines": {row: strings.NewReplacer(`":`, `": `, `,"`, `, "`).Replace(order) + "\n"},
	"array":        {head: "[", row: order + ",", tail: order + "]"},
	"CSV": {
		head: "id,time,customer,region,sku,qty,price,paid,note\n",
		row:  "1048576,2026-03-14T09:26:53Z,Northwind Traders,emea,KB-2291-BLK,12,1249.95,true,leave it at the side door before midnight\n",
	},
}

// stream holds count rows, or one more.
func (s shape) stream(count int) io.Reader {
	return io.MultiReader(pipe(s.head), io.LimitReader(&endless{text: s.row}, int64(count*len(s.row))), pipe(s.tail))
}

func TestJSONRowsCostNoAllocation(t *testing.T) {
	const batch = 10_000
	for _, name := range []string{"lines", "array"} {
		r := mustRead(t, shapes[name].stream(3*batch))
		allocations := testing.AllocsPerRun(2, func() {
			for range batch {
				if _, err := r.Next(); err != nil {
					t.Fatal(err)
				}
			}
		})
		if allocations > batch/500 {
			t.Errorf("%s: %v allocations for %d rows", name, allocations, batch)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	const count = 100_000
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		b.Run(name, func(b *testing.B) {
			text, err := io.ReadAll(shapes[name].stream(count))
			if err != nil {
				b.Fatal(err)
			}
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := mustRead(b, bytes.NewReader(text)).Check(nil); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
