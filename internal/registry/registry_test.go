package registry_test

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/registry"
	"github.com/ordo-bus/ordo/internal/wire"
)

type journal struct {
	*registry.Registry
	records []wire.Record
	failure error
}

func (j *journal) Commit(record []byte) (uint64, error) {
	if j.failure != nil {
		return 0, j.failure
	}
	j.records = append(j.records, record)
	return uint64(len(j.records)), j.Fold(record)
}

func TestRacersAgreeOnIDsThatAFoldGivesAgain(t *testing.T) {
	const names = 50
	j := &journal{Registry: registry.New()}
	var types [4][names]wire.TypeID
	var applications [4][names]uint32
	var group errgroup.Group
	for racer := range types {
		group.Go(func() (err error) {
			for n := 0; n < names && err == nil; n++ {
				if types[racer][n], err = j.Type(fmt.Sprint("name", n), wire.SchemaJSON+uint32(racer%2), j); err == nil {
					applications[racer][n], err = j.Application(fmt.Sprint("name", n), j)
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || len(j.records) != 2*names {
		t.Fatalf("%d records were stored: %v", len(j.records), err)
	}
	again := registry.New()
	for _, r := range j.records {
		if err := again.Fold(r); err != nil {
			t.Fatal(err)
		}
	}
	mirror := again.Mirror()
	mirror.Refresh()
	for racer := range types {
		for n := range names {
			if want := fmt.Sprint("name", n); mirror.Type(types[racer][n]) != want || mirror.Application(applications[racer][n]) != want {
				t.Fatalf("racer %d got the ids %v and %d for %s", racer, types[racer][n], applications[racer][n], want)
			}
		}
	}
}

func TestARefusedNameIsNotRegistered(t *testing.T) {
	j := &journal{Registry: registry.New()}
	for name, want := range map[string]problem.Code{"ordo.commit": problem.Forbidden, "ordo.new": problem.Forbidden, "": problem.InvalidTopic, "a/b": problem.InvalidTopic} {
		if _, err := j.Type(name, wire.SchemaJSON, j); !problem.Has(err, want) {
			t.Errorf("%q: got %v, want %s", name, err, want)
		}
	}
	if _, err := j.Type("T", wire.SchemaSystem, j); !problem.Has(err, problem.InvalidMessage) {
		t.Errorf("Ordo's own schema: got %v", err)
	}
	j.failure = errors.New("not stored")
	if _, err := j.Type("T", wire.SchemaJSON, j); !errors.Is(err, j.failure) {
		t.Errorf("a failed commit: got %v", err)
	}
	if types, _ := j.Counts(); types != 0 {
		t.Errorf("%d types exist", types)
	}
}

func TestAFullRegistryRefusesMoreAndListsAll(t *testing.T) {
	if testing.Short() {
		t.Skip("it registers 65,536 types")
	}
	j := &journal{Registry: registry.New()}
	for n := range registry.MaxNames + 1 {
		if _, err := j.Type(fmt.Sprint("name", n), wire.SchemaJSON, j); problem.Has(err, problem.LimitReached) != (n == registry.MaxNames) {
			t.Fatalf("type %d: %v", n, err)
		}
		if n == 0 {
			j.List(wire.ListTypes{}) // which must not hide the later ones
		}
	}
	var after wire.TypeIDs
	for more := true; more; {
		page := j.List(wire.ListTypes{After: after})
		for _, info := range page.Types {
			if info.TemplateID != after.TemplateID+1 {
				t.Fatalf("%v follows %v", info.TypeIDs, after)
			}
			after = info.TypeIDs
		}
		more = page.More
	}
	if after.TemplateID != registry.MaxNames {
		t.Errorf("the list ends at %v", after)
	}
}

func TestApplicationsAreBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("it registers 65,536 applications")
	}
	j := &journal{Registry: registry.New()}
	_, own := j.Counts()
	for n := own; n <= registry.MaxNames; n++ {
		if _, err := j.Application(fmt.Sprint("name", n), j); problem.Has(err, problem.LimitReached) != (n == registry.MaxNames) {
			t.Fatalf("application %d: %v", n, err)
		}
	}
	if _, err := j.Application(fmt.Sprint("name", own), j); err != nil {
		t.Errorf("a known application is refused: %v", err)
	}
}
