package lineage

import (
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/bus"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/internal/wire/wiretest"
	"github.com/ordo-bus/ordo/message"
)

func TestAHistoryEndsWithAValueThatIsOlderThanTheJournal(t *testing.T) {
	r := newRig(t, 16, func(o *bus.Options) { o.JournalMaxBytes = 200 << 10 })
	r.commit(wiretest.Draft("rate", "1"))
	value := r.commit(wiretest.Cached(message.CacheForever, wiretest.Draft("rate", "2")))
	r.churn(40)
	r.check(r.bus.Trim(t.Context()))
	passing := r.commit(wiretest.Cached(message.DoNotCache, wiretest.Draft("rate", "3")))
	got, trimmedThrough := r.history("T/s/g/rate", 0)
	if r.same("the history", got, []uint64{passing, value}); trimmedThrough < value {
		t.Fatalf("it is trimmed through %d", trimmedThrough)
	}
	got, _ = r.history("T/s/g/rate", value)
	r.same("before that value", got, nil)
}

func TestAPageOfHistoryIsBoundedInBytes(t *testing.T) {
	r := newRig(t, 17)
	for _, size := range []int{1, answerBytes + 1, answerBytes / 3, answerBytes / 3} {
		r.commit(wiretest.Draft("a", strings.Repeat("7", size)))
	}
	var counts []int
	for before, more := uint64(0), true; more; {
		page, err := r.index.History(t.Context(), owner, message.MustParseTopic("T/s/g/a"), before, MostSteps)
		r.check(err)
		counts, before, more = append(counts, len(page.Records)), page.Records[len(page.Records)-1].Sequence(), page.More
	}
	if !slices.Equal(counts, []int{2, 1, 1}) {
		t.Fatalf("the pages have %v messages", counts)
	}
}

func TestMessagesThatAreNotCachedCostAPastValueNothing(t *testing.T) {
	r := newRig(t, 18)
	value := r.commit(wiretest.Draft("a", "1"))
	last := r.commit(slices.Repeat([]*wire.Draft{wiretest.Cached(message.DoNotCache, wiretest.Draft("a", strings.Repeat("7", 400)))}, 2000)...)
	r.commit(wiretest.Draft("a", "2"))
	r.settle()
	before := r.folder.BytesRead()
	found, _ := r.asOf(t.Context(), last, "T/s/g/a").Next()
	if read, size := r.folder.BytesRead()-before, r.bus.Journal.Size(); found.Sequence() != value || read > size/8 {
		t.Fatalf("found %d by reading %d bytes of a journal of %d", found.Sequence(), read, size)
	}
}
