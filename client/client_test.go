package client

import (
	"fmt"
	"testing"

	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
)

func TestTheDefaultApplicationIsNeverOrdosOwn(t *testing.T) {
	for path, want := range map[string]string{"/bin/pricer": "pricer", "ordo": "cli", "./ordo.exe": "cli", "ordofeed.exe": "ordofeed.exe"} {
		if got := programName(path); got != want || registry.CheckApplication(got) != nil {
			t.Errorf("%s is called %q, want %q", path, got, want)
		}
	}
}

func TestANewNameCostsTheSameAmongManyAsAmongFew(t *testing.T) {
	l := &link{names: wire.NewNames(), catalog: &catalog{}}
	p := publisher{link: l, names: wire.NewNames()}
	hear := func(n int) {
		name := wire.Name{ID: uint64(wire.NewTypeID(wire.SchemaJSON, uint32(n))), Text: fmt.Sprint("T", n)}
		if err := l.hearNames(wire.AppendNames(nil, []wire.Name{name})[wire.FrameHeaderSize:]); err != nil {
			t.Fatal(err)
		}
	}
	lent := l.lendNames()
	const many = 5000
	for n := range many {
		hear(n + 1)
	}
	p.learn(l)
	heard, learnt := l.names, p.names
	for n := range 1000 {
		hear(many + n + 1)
		p.learn(l)
	}
	if l.names != heard || p.names != learnt || heard == learnt {
		t.Error("a table was copied for a new name, or the two share one")
	}
	if !p.names.Covers(l.names) || lent.Covers(l.names) {
		t.Error("the publisher lacks a name, or a table that was lent has changed")
	}
}
