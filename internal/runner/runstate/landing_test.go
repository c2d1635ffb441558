package runstate

import (
	"testing"
	"testing/synctest"
)

func TestAKeyIsNotReadWhileItsCommitMayAlreadyShow(t *testing.T) {
	for committed, want := range map[bool]string{true: "1", false: ""} {
		synctest.Test(t, func(t *testing.T) {
			store := &Store{turn: make(chan struct{}, 1), maxBytes: 1 << 20, spaces: map[space]map[string][]byte{}}
			writer, reader := store.Begin(t.Context()), store.Begin(t.Context()).Session("s")
			if err := writer.Session("s").Update("n", "k", func([]byte, int) ([]byte, error) { return []byte("1"), nil }); err != nil {
				t.Fatal(err)
			}
			writer.Save(&Batch{})
			reader.Stored("n", "other") // which must not wait
			got := make(chan string, 1)
			go func() { got <- string(reader.Stored("n", "k")) }()
			synctest.Wait()
			writer.End(committed)
			if value := <-got; value != want {
				t.Errorf("committed %t: read %q", committed, value)
			}
		})
	}
}
