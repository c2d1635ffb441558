//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"

	"github.com/ordo-bus/ordo/message"
)

const sweeper = "sweeper"

// entry is a message, as far as it is compared.
type entry struct {
	sequence, cause uint64
	publisher       string
	topic           message.Topic
	mode            message.CacheMode
	voided          bool
	payload         string // of a long one, its start and a checksum
}

func entryOf(m message.Message) entry {
	h, payload := m.Header(), m.Payload().Bytes()
	if len(payload) > 300 {
		payload = fmt.Appendf(nil, "%s %x", payload[:30], crc32.ChecksumIEEE(payload))
	}
	return entry{h.SequenceNumber, h.CauseSequenceNumber, h.ApplicationName, h.Topic, h.CacheMode, h.Voided, string(payload)}
}

func (e entry) String() string {
	return fmt.Sprintf("%d (%s, %v, voided %t, from %s: %.60s)", e.sequence, e.topic, e.mode, e.voided, e.publisher, e.payload)
}

type snapshot struct {
	asOf    uint64
	entries []entry
}

// told is what clients were told in one round.
type told struct {
	acknowledged map[string][]entry // by publisher, in the order of sending
	streams      map[string][]entry // by subscriber
	snapshot     snapshot
}

func newTold() told { return told{acknowledged: map[string][]entry{}, streams: map[string][]entry{}} }

// books check each round's stretch of the journal, and keep what later ones depend on.
type books struct {
	last    []entry // the round before
	cache   map[message.Topic]entry
	checked struct{ Acknowledged, Journaled, Counter, Orders, Lines, Bundles, Snapshots int }
}

// rereadFrom includes the round before, whose end has met no kill when it is first read.
func (b *books) rereadFrom() uint64 {
	if len(b.last) == 0 {
		return 1
	}
	return b.last[0].sequence
}

func (b *books) check(journal []entry, round told) error {
	again := min(len(b.last), len(journal))
	if err := differ("the round before, read again,", journal[:again], b.last); err != nil {
		return err
	}
	b.last = journal[again:]
	b.checked.Journaled += len(b.last)
	faults := []error{b.checkPublishers(round), b.checkCache(round.snapshot), b.checkCounter(), b.checkOrders()}
	for _, name := range subscribers {
		faults = append(faults, differ("the stream of "+name, round.streams[name], b.last))
	}
	return errors.Join(faults...)
}

func differ[T comparable](what string, got, want []T) error {
	for i := range max(len(got), len(want)) {
		switch {
		case i == len(got):
			return fmt.Errorf("%s lacks %v", what, want[i])
		case i == len(want):
			return fmt.Errorf("%s has %v too many", what, got[i])
		case got[i] != want[i]:
			return fmt.Errorf("%s has %v in place of %v", what, got[i], want[i])
		}
	}
	return nil
}

// checkPublishers wants of each just what was acknowledged, in its order and under its numbers. So a batch is whole, and a refusal stored nothing.
func (b *books) checkPublishers(round told) error {
	stored := map[string][]entry{}
	for _, e := range b.last {
		if e.publisher != sweeper && !slices.Contains([]string{"Total", "Bundle", "Receipt"}, e.topic.Type) {
			stored[e.publisher] = append(stored[e.publisher], e)
		}
	}
	for name, acknowledged := range round.acknowledged {
		if err := differ("against what "+name+" had acknowledged, the journal", stored[name], acknowledged); err != nil {
			return err
		}
		b.checked.Acknowledged += len(acknowledged)
		delete(stored, name)
	}
	if len(stored) > 0 {
		return fmt.Errorf("these were never acknowledged: %v", stored)
	}
	return nil
}

// checkCache wants the snapshot to be the fold of all rounds up to its number.
func (b *books) checkCache(s snapshot) error {
	if b.cache == nil {
		b.cache = map[message.Topic]entry{}
	}
	var want []entry
	due := true
	for _, e := range b.last {
		if due && e.sequence > s.asOf {
			want, due = slices.SortedFunc(maps.Values(b.cache), func(a, b entry) int { return cmp.Compare(a.sequence, b.sequence) }), false
		}
		switch _, cached := b.cache[e.topic]; {
		case e.publisher == sweeper && !cached:
			return fmt.Errorf("%v voids what was not there", e)
		case e.voided:
			delete(b.cache, e.topic)
		case e.mode != message.DoNotCache:
			b.cache[e.topic] = e
		}
	}
	b.checked.Snapshots++
	return differ(fmt.Sprint("the snapshot as of ", s.asOf), s.entries, want)
}

func (b *books) ofType(name string) []entry {
	return slices.DeleteFunc(slices.Clone(b.last), func(e entry) bool { return e.topic.Type != name })
}

func (b *books) checkCounter() error {
	for _, e := range b.ofType("Counter") {
		if b.checked.Counter++; e.payload != strconv.Itoa(b.checked.Counter) {
			return fmt.Errorf("%v should have made the counter %d", e, b.checked.Counter)
		}
	}
	return nil
}

func numbersAfter(last, count int) (numbers []int) {
	for n := range count {
		numbers = append(numbers, last+1+n)
	}
	return numbers
}

// checkOrders wants one receipt and one total for each order, and each line counted once and in one bundle.
func (b *books) checkOrders() error {
	var faults []error
	decode := func(e entry, into any) { faults = append(faults, json.Unmarshal([]byte(e.payload), into)) }
	type output struct{ Lines, Counts []int }
	var receipts, wantReceipts, totals, wantTotals []string
	var counts, bundled []int
	linesBefore := b.checked.Lines
	for _, e := range b.ofType("Order") {
		var order struct{ Lines []any }
		decode(e, &order)
		wantReceipts = append(wantReceipts, fmt.Sprint(e.sequence))
		wantTotals = append(wantTotals, fmt.Sprint(e.sequence, numbersAfter(b.checked.Lines, len(order.Lines))))
		b.checked.Orders++
		b.checked.Lines += len(order.Lines)
	}
	for _, e := range b.ofType("Receipt") {
		receipts = append(receipts, e.payload)
	}
	for _, e := range slices.SortedFunc(slices.Values(b.ofType("Total")), func(a, b entry) int { return cmp.Compare(a.cause, b.cause) }) {
		var total output
		decode(e, &total)
		totals, counts = append(totals, fmt.Sprint(e.cause, total.Lines)), append(counts, total.Counts...)
	}
	for _, e := range b.ofType("Bundle") {
		var bundle output
		decode(e, &bundle)
		bundled = append(bundled, bundle.Lines...)
	}
	slices.Sort(counts)
	bundlesBefore := b.checked.Bundles
	b.checked.Bundles = b.checked.Lines / bundleSize
	return errors.Join(append(faults,
		differ("the list of receipts", receipts, wantReceipts),
		differ("the list of totals", totals, wantTotals),
		differ("the workflow's count of lines", counts, numbersAfter(linesBefore, b.checked.Lines-linesBefore)),
		differ("the list of bundled lines", bundled, numbersAfter(bundlesBefore*bundleSize, (b.checked.Bundles-bundlesBefore)*bundleSize)))...)
}
