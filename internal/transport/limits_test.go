package transport

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/edits"
	"github.com/ordo-bus/ordo/internal/groups"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/view"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

var anyone = Caller{Grant: access.Owner(), Application: "a"}

func wantRefusal(t *testing.T, what string, err error, code problem.Code) {
	t.Helper()
	if !problem.Has(err, code) || !strings.Contains(err.Error(), "; ") || len(err.Error()) > 10_000 {
		t.Errorf("%s: got %.1000v, want %s with a mend", what, err, code)
	}
}

func manyFilters(t *testing.T, count int) (filters []message.Filter) {
	for i := range count {
		filters = append(filters, must(message.ParseFilter(fmt.Sprint("T/s/g/", i)))(t))
	}
	return filters
}

func TestARequestPastALimitIsRefusedBriefly(t *testing.T) {
	s := newSite(t)
	defer s.close()
	long, all := strings.Repeat("x", 1<<20), []message.Filter{{}}
	call := func(method, format string, args ...any) []byte {
		return wire.AppendCall(nil, method, fmt.Appendf(nil, format, args...))
	}
	subscribe := func(request wire.Subscribe) []byte { return request.Append(nil) }
	for what, c := range map[string]struct {
		frames []byte
		want   problem.Code
	}{
		"a frame":            {append(binary.LittleEndian.AppendUint32(nil, wire.MaxRequestBytes+1), byte(wire.KindCall)), problem.TooLarge},
		"a count of filters": {wire.AppendFrame(nil, wire.KindSubscribe, 1<<40), problem.LimitReached},
		"a filter":           {wire.EndFrame(wire.AppendText(wire.AppendFrame(nil, wire.KindSubscribe, 1), long), 0), problem.InvalidTopic},
		"a view":             {subscribe(wire.Subscribe{Filters: all, Where: long[:view.MaxWhereBytes+1]}), problem.LimitReached},
		"a group's name":     {subscribe(wire.Subscribe{Filters: all, Follow: true, Group: long}), problem.Usage},
		"a group's filters":  {subscribe(wire.Subscribe{Filters: manyFilters(t, groups.MaxFilters+1), Follow: true, Group: "g"}), problem.LimitReached},
		"a method":           {call(long, ""), problem.NotFound},
		"filters to void":    {call(wire.CallVoidMatching, `{"filters":[%s"T"]}`, strings.Repeat(`"T",`, wire.MaxFilters)), problem.LimitReached},
		"a patch":            {call(wire.CallEdit, `{"topic":"T/s/g/i","patch":"%s"}`, long[:edits.MaxPatchBytes]), problem.TooLarge},
		"an edit's topic":    {call(wire.CallEdit, `{"topic":"T/s/g/%s","patch":1}`, long), problem.InvalidTopic},
		"an edit's id":       {call(wire.CallEdit, `{"id":"%s","topic":"T/s/g/i","patch":1}`, long), problem.Usage},
		"an edit's wait":     {call(wire.CallEdit, `{"topic":"T/s/g/i","patch":1,"timeoutMs":%d}`, int64(1<<63-1)), problem.Usage},
		"an edit to answer":  {call(wire.CallAnswerEdit, `{"id":"%s"}`, long), problem.NotFound},
		"a lease":            {call(wire.CallLead, `{"candidate":"c","leaseMs":%d}`, int64(1<<63-1)), problem.Usage},
		"a candidate":        {call(wire.CallLead, `{"candidate":"%s","leaseMs":100}`, long), problem.Usage},
		"a number":           {call(wire.CallRenew, `{"fence":%s}`, strings.Repeat("9", 1<<20)), problem.Usage},
		"a definition":       {call(wire.CallAddSchema, `{"encoding":"sbe","definition":"%s"}`, long+long[:wire.MaxDefinitionBytes/2]), problem.TooLarge},
		"a payload":          {call(wire.CallDecode, `{"schemaId":1,"templateId":1,"payload":"%s"}`, long+long[:wire.MaxDefinitionBytes/2]), problem.TooLarge},
		"a description":      {call(wire.CallAddSchema, `{"encoding":"bytes","types":[{"name":"U","description":"%s"}]}`, long), problem.Usage},
		"types at once":      {call(wire.CallAddSchema, `{"encoding":"bytes","types":[%s{}]}`, strings.Repeat("{},", 4096)), problem.Usage},
		"values in a call":   {call(wire.CallAddSchema, `{"encoding":"\"","types":[%s{}]}`, strings.Repeat("{},", mostCallValues)), problem.TooLarge},
		"commas in a text":   {call(wire.CallType, `{"name":"\"%s"}`, strings.Repeat(",", mostCallValues)), problem.NotFound},
		"a type's name":      {call(wire.CallAddSchema, `{"encoding":"bytes","types":[{"name":"%s"}]}`, long), problem.InvalidTopic},
		"an ordo. name":      {call(wire.CallRetireType, `{"name":"ordo.%s"}`, long), problem.Forbidden},
		"a name to find":     {call(wire.CallType, `{"name":"%s"}`, long), problem.NotFound},
	} {
		var refusal error
		for kind, body := range wire.Frames(s.converse(t, c.frames)) {
			switch kind {
			case wire.KindError:
				refusal = wire.ReadError(body)
			case wire.KindAnswer:
				_, refusal = wire.ReadAnswer(body)
			}
		}
		wantRefusal(t, what, refusal, c.want)
	}
}

func TestFiltersAreBoundedInAllAndGivenBack(t *testing.T) {
	s := newSite(t)
	defer s.close()
	s.filters = mostFilters - 5
	request := &wire.Subscribe{Filters: manyFilters(t, 3), Follow: true}
	first := must(s.Subscribe(t.Context(), anyone, request))(t)
	_, err := s.Subscribe(t.Context(), anyone, request)
	wantRefusal(t, "one too many", err, problem.LimitReached)
	first.Close()
	must(s.Subscribe(t.Context(), anyone, request))(t).Close()
}

func TestARepeatedFilterIsRoutedOnce(t *testing.T) {
	s := newSite(t)
	defer s.close()
	defer must(s.Subscribe(t.Context(), anyone, &wire.Subscribe{Filters: make([]message.Filter, wire.MaxFilters), Follow: true}))(t).Close()
	if filters := s.relay.Subscribers()[0].Filters; len(filters) != 1 {
		t.Errorf("it has %d filters", len(filters))
	}
}

func TestALargeMessageIsHeldOnceForAllItsReaders(t *testing.T) {
	s := newSite(t)
	defer s.close()
	records := wiretest.Records(wiretest.Draft("before", "1"), wiretest.Draft("large", strings.Repeat("7", 9<<20)), wiretest.Draft("after", "1"))
	all := []message.Filter{{}}
	first := must(s.bus.Sequencer.Commit(records))(t)
	for name, request := range map[string]*wire.Subscribe{"snapshot": {Filters: all, Snapshot: true}, "replay": {Filters: all, From: first - 1}} {
		copies, readBefore := map[*byte]bool{}, s.folder.BytesRead()
		var streams [3]Stream
		var got [len(streams)][]string
		readTo := func(i int, last string) {
			for len(got[i]) == 0 || got[i][len(got[i])-1] != last {
				view.Rewrite(nil, must(streams[i].Next(t.Context()))(t), func(dst []byte, r wire.Record, _ int64, _ bool) []byte {
					if got[i] = append(got[i], strings.Clone(r.Topic("").ID)); len(r) > 1<<20 {
						copies[&r[0]] = true
					}
					return dst
				})
			}
		}
		for i := range streams {
			streams[i] = must(s.Subscribe(t.Context(), anyone, request))(t)
			readTo(i, "large")
		}
		for i, stream := range streams {
			readTo(i, "after")
			if stream.Close(); strings.Join(got[i], " ") != "i before large after" {
				t.Errorf("%s: got %v", name, got[i])
			}
		}
		if read := s.folder.BytesRead() - readBefore; len(copies) != 1 || read > 2*int64(len(records)) {
			t.Errorf("%s: there were %d copies, and %d bytes were read", name, len(copies), read)
		}
	}
}

func TestGroupsAreBounded(t *testing.T) {
	s := newSite(t)
	defer s.close()
	join := func(number int) (Stream, error) {
		return s.Subscribe(t.Context(), anyone, &wire.Subscribe{Filters: []message.Filter{{}}, Follow: true, Group: fmt.Sprint(number)})
	}
	for number := range groups.MaxGroups {
		must(join(number))(t).Close()
	}
	_, err := join(groups.MaxGroups)
	wantRefusal(t, "one too many", err, problem.LimitReached)
	must(join(0))(t).Close()
}

func TestAViewSaysNothingOfATopicThatWasEvictedFromIt(t *testing.T) {
	s := newSite(t)
	defer s.close()
	commit := func(records []byte) uint64 { return must(s.bus.Sequencer.Commit(records))(t) }
	set := func(id string, a int) uint64 {
		return commit(wiretest.Records(wiretest.Draft(id, fmt.Sprintf(`{"a":%d}`, a))))
	}
	stream := must(s.Subscribe(t.Context(), anyone, &wire.Subscribe{Filters: []message.Filter{{}}, Snapshot: true, Follow: true, Where: "payload.a > 0"}))(t)
	defer stream.Close()
	commit(wire.Eviction(set("evicted", 1)))
	set("kept", 1)
	set("evicted", 0)
	var got []string
	for last, through := set("kept", 0), uint64(0); through < last; {
		for kind, body := range wire.Frames(must(stream.Next(t.Context()))(t)) {
			var records []byte
			if kind == wire.KindLive {
				_, through, records, _ = wire.ReadLive(body)
			}
			for r := range wire.Records(records) {
				got = append(got, fmt.Sprint(r.Topic("").ID, " ", r.Left()))
			}
		}
	}
	if diff := cmp.Diff([]string{"evicted false", "cache false", "kept false", "kept true"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWaitingEditsAreBounded(t *testing.T) {
	s := newSite(t)
	defer s.close()
	value := wiretest.Draft("owned", `{"a":1}`)
	value.Header.Editable = true
	must(s.Commit(anyone, wiretest.Records(value)))(t)
	gone, leave := context.WithCancel(t.Context())
	leave() // an edit waits for its owner even after its asker has left
	ask := func(id int) error {
		_, err := s.Call(gone, anyone, wire.CallEdit, fmt.Appendf(nil, `{"id":"%d","topic":"T/s/g/owned","patch":{"a":2},"timeoutMs":600000}`, id))
		return err
	}
	for id := range edits.MaxOpen + 1 {
		if err := ask(id % edits.MaxOpen); !errors.Is(err, context.Canceled) { // the last repeats the first
			t.Fatalf("edit %d: %v", id, err)
		}
	}
	wantRefusal(t, "one too many", ask(edits.MaxOpen), problem.LimitReached)
}
