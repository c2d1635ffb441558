package relay

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
)

// moodyOutlet hands frames to a reader, and is now and then not ready, or full.
type moodyOutlet struct {
	*reader
	random *rand.Rand
	puts   int
	stuck  bool
}

func (o *moodyOutlet) Ready() bool { return o.random.IntN(5) > 0 }

func (o *moodyOutlet) Put(frames []byte) bool {
	o.check(frames)
	o.puts, o.stuck = o.puts+1, o.random.IntN(5) == 0
	return !o.stuck
}

func TestAnOutletAndNextShareOneOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, random := newUpstream(t), rand.New(rand.NewPCG(1, 2))
		o := &moodyOutlet{reader: u.follow(1, "A"), random: random}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			defer o.Close()
			o.UseOutlet(o)
			for frames, err := o.Next(ctx); err == nil; frames, err = o.Next(ctx) {
				o.check(frames)
				o.stuck = false
			}
		}()
		const count = 2000
		for i := range count {
			synctest.Wait()
			record := u.record([]string{"A/a/b/c", "B/a/b/c"}[random.IntN(2)], []int{10, 10, 10, 2 * mostInlineBytes}[random.IntN(4)])
			puts := o.puts
			synctest.Wait()
			u.commit(record)
			synctest.Wait()
			if len(record) > mostInlineBytes && o.puts != puts {
				t.Fatalf("step %d: a large batch went through the outlet", i)
			}
			if reached, head := o.Reached(); o.wanted() != 0 || o.stuck || reached != head {
				t.Fatalf("step %d: message %d is owed, stuck is %v, and the reader is at %d of %d", i, o.wanted(), o.stuck, reached, head)
			}
		}
		if o.puts < count/5 {
			t.Errorf("only %d deliveries went through the outlet", o.puts)
		}
	})
}
