package main

import (
	"context"
	"strconv"
	"testing"

	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func TestEachMessageCrossesOnceThroughRestartsOfTheBridge(t *testing.T) {
	from, to := st.Start(t, server.Options{}).Addr(), st.Start(t, server.Options{}).Addr()
	source, target := st.Connect(t, from, "pricer"), st.Connect(t, to, "reader")
	var want []string
	line := func(m message.Message, number string) string {
		return number + " " + m.Topic().String() + " " + m.Payload().String() + " " + strconv.FormatBool(m.Header().Voided)
	}
	publish := func(m message.Message) uint64 {
		number := st.Publish(t, source, m)
		want = append(want, line(m, strconv.FormatUint(number, 10)))
		return number
	}
	// More than one batch's worth is cached before the bridge begins.
	for i := range batchMessages + 1 {
		_, err := source.Send(t.Context(), st.JSON("Quote/london/fx/"+strconv.Itoa(i), "%d", i))
		st.Check(t, err)
	}
	st.Check(t, source.Flush(t.Context()))
	for _, m := range st.Log(t, source, "Quote") {
		want = append(want, line(m, strconv.FormatUint(m.Header().SequenceNumber, 10)))
	}
	for round := range 3 {
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- run(ctx, from, to, "london", []string{"Quote/london"}) }()
		st.Eventually(t, "the bridge to catch up", func() bool { return len(st.Log(t, target, "Quote")) >= len(want) })
		stop()
		st.Refused(t, <-ended, context.Canceled)
		got := st.Map(st.Log(t, target, "Quote"), func(m message.Message) string {
			if m.Header().CauseSequenceNumber != 0 {
				t.Errorf("%s kept a cause from the other bus", m)
			}
			number, _ := m.Metadata().Text("source")
			return line(m, number)
		})
		st.Equal(t, "the copies", got, want)

		st.Publish(t, source, st.JSON("Quote/paris/fx/EUR", "%d", round))
		cause := publish(st.JSON("Quote/london/fx/EUR", "%d", round))
		publish(message.Void(message.MustParseTopic("Quote/london/fx/EUR")).WithCause(cause))
	}
}
