package rows

import (
	"os"
	"path/filepath"
	"testing"
)

// decodeShared reads a file of the public data that is kept beside the repository.
func decodeShared[T any](t *testing.T, name string) []T {
	t.Helper()
	path := filepath.Join("..", "..", "..", "shared", "data", name)
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI needs the real data: %v", err)
		}
		t.Skipf("the real data is not beside this checkout: %v", err)
	}
	r, err := Open(t.Context(), path, nil, Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var all []T
	_, err = r.Check(func(row Row) error {
		all = append(all, *new(T))
		return row.Payload.Decode(&all[len(all)-1])
	})
	if err != nil || len(r.Notes()) > 0 {
		t.Fatalf("error: %v; notes: %v", err, r.Notes())
	}
	return all
}

func TestFlightsAndAirports(t *testing.T) {
	airports := decodeShared[struct {
		IATA, Name string
		Latitude   float64
	}](t, "airports.csv")
	names := map[string]string{}
	for _, airport := range airports {
		names[airport.IATA] = airport.Name
	}
	if len(names) != 3376 || names["0E8"] != "Crownpoint" || names["DBN"] != `W. H. "Bud" Barron` || airports[0].Latitude != 31.95376472 {
		t.Errorf("got %d airports; 0E8 is %q, DBN is %q, the first is %v", len(names), names["0E8"], names["DBN"], airports[0])
	}

	flights := decodeShared[struct {
		Origin, Destination string
		Delay               int
	}](t, "flights-20k.json")
	routes, late := map[[2]string]bool{}, 0
	for _, flight := range flights {
		routes[[2]string{flight.Origin, flight.Destination}] = true
		if flight.Delay >= 60 {
			late++
		}
		if names[flight.Origin] == "" {
			t.Fatalf("%s is not among the airports", flight.Origin)
		}
	}
	if len(flights) != 20000 || len(routes) != 2977 || late != 1108 {
		t.Errorf("got %d flights, %d routes, %d late", len(flights), len(routes), late)
	}
}
