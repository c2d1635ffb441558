package chaostest

import (
	"slices"
	"strings"
	"testing"
)

// soundHistory has each kind of outcome, a batch, an order with its outputs, and a race for a register.
func soundHistory() history {
	order := []entry{
		{sequence: 1, topic: "A", id: "a1", sum: 1},
		{sequence: 2, topic: "A", id: "a2", sum: 2},
		{sequence: 4, topic: orderTopic, id: "a3", sum: 3, lines: []int{7, 8}},
		{sequence: 5, topic: copyTopic, id: "a3", sum: 3, cause: 4, lines: []int{7, 8}},
		{sequence: 6, topic: totalTopic, sum: 4, cause: 4, lines: []int{7, 8}, counts: []int{2, 1}},
		{sequence: 7, topic: "R", id: "b1", sum: 5},
		{sequence: 8, topic: "R", id: "b2", sum: 6},
	}
	return history{
		order: order,
		attempts: []attempt{
			{publisher: "a", entry: order[0], outcome: acknowledged},
			{publisher: "a", entry: order[1], outcome: acknowledged, follows: "a1"},
			{publisher: "a", entry: order[2], outcome: acknowledged},
			{publisher: "a", entry: entry{topic: "A", id: "a4"}, outcome: refused},
			{publisher: "a", entry: entry{topic: "A", id: "a5"}},
			{publisher: "b", entry: order[5], outcome: acknowledged, conditional: true, called: 10, returned: 20},
			{publisher: "c", entry: entry{topic: "R", id: "c1"}, outcome: conflicted, conditional: true, called: 5, returned: 15},
			{publisher: "b", entry: entry{topic: "R", id: "b2", sum: 6}, conditional: true, version: 7, called: 30, returned: 40},
			{publisher: "c", entry: entry{topic: "R", id: "c2"}, outcome: conflicted, conditional: true, version: 7, called: 50, returned: 60},
		},
		stretches: []stretch{{reader: "late", after: 1, through: 7, entries: slices.Clone(order[1:6])}},
		snapshots: []snapshot{{reader: "early", asOf: 4, entries: slices.Clone(order[1:3])}},
	}
}

func TestTheCheckersFindEachKindOfFault(t *testing.T) {
	if err := soundHistory().check(); err != nil {
		t.Fatalf("a sound history: %v", err)
	}
	again := func(h *history, i int) {
		h.order = append(h.order, h.order[i])
		h.order[len(h.order)-1].sequence = 9
	}
	drop := func(entries *[]entry, i int) { *entries = slices.Delete(*entries, i, i+1) }
	for _, test := range []struct {
		name, want string
		spoil      func(*history)
	}{
		{"lost", "is lost", func(h *history) { drop(&h.order, 0) }},
		{"doubled", "acknowledged as 4", func(h *history) { again(h, 2) }},
		{"doubled with no answer", "stored twice", func(h *history) { again(h, 6) }},
		{"renumbered", "acknowledged as 3", func(h *history) { h.attempts[2].sequence = 3 }},
		{"refused but stored", "refused and is stored", func(h *history) { h.attempts[2].outcome = refused }},
		{"changed", "not as it was published", func(h *history) { h.order[0].sum++ }},
		{"made up", "never published", func(h *history) { h.attempts = slices.Delete(h.attempts, 2, 3) }},
		{"half a batch", "is torn", func(h *history) { h.attempts[1].outcome = unknown; drop(&h.order, 1) }},
		{"a batch with a gap", "is torn", func(h *history) { h.attempts[2].follows = "a2" }},
		{"a publisher reordered", "overtook", func(h *history) { h.attempts[0], h.attempts[2] = h.attempts[2], h.attempts[0] }},
		{"the stream reordered", "went back", func(h *history) { slices.Reverse(h.order[3:5]) }},
		{"a subscriber's gap", "stream of late", func(h *history) { drop(&h.stretches[0].entries, 2) }},
		{"a subscriber's end", "lacks 7", func(h *history) { drop(&h.stretches[0].entries, 4) }},
		{"a subscriber's repeat", "too many", func(h *history) { h.stretches[0].entries = append(h.stretches[0].entries, h.order[5]) }},
		{"a subscriber reordered", "stream of late", func(h *history) { slices.Reverse(h.stretches[0].entries) }},
		{"a subscriber's other message", "stream of late", func(h *history) { h.stretches[0].entries[0].sum++ }},
		{"a stale value", "snapshot of early", func(h *history) { h.snapshots[0].entries[0] = h.order[0] }},
		{"an output lost", "0 outputs", func(h *history) { drop(&h.order, 3) }},
		{"an output doubled", "2 outputs", func(h *history) { again(h, 4) }},
		{"an output made up", "no order as its cause", func(h *history) { again(h, 4); h.order[7].cause = 1 }},
		{"a line lost", "has the lines", func(h *history) { h.order[4].lines = []int{7} }},
		{"a line counted twice", "counter gave 3", func(h *history) { h.order[4].counts = []int{1, 3} }},
		{"two winners", "not linearizable", func(h *history) { h.attempts[7].version = 0 }},
		{"a conflict before its cause", "not linearizable", func(h *history) { h.attempts[6].returned = 9 }},
		{"a conflict with nothing stored", "not linearizable", func(h *history) { drop(&h.order, 6) }},
	} {
		h := soundHistory()
		test.spoil(&h)
		if err := h.check(); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.name, err, test.want)
		}
	}
}
