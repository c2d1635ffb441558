package publish

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(t *testing.T, application string, settings map[string]string) *client.Client {
	s := must(server.Start(t.Context(), server.Options{Sync: server.SyncInterval, Settings: settings}))
	t.Cleanup(func() { _ = s.Close() })
	c := must(client.Connect(t.Context(), client.Options{Servers: []string{s.Addr()}, Application: application}))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func keyedJob(c *client.Client, key string) *Job {
	return &Job{Client: c, Key: key, Pattern: message.New(message.MustParseTopic("A/b/c/d"), message.Payload{})}
}

// overtaken runs two batchers that both began before either had stored anything.
func overtaken(t *testing.T, first, second []string) (stored []string, _ Summary, err error) {
	c, ctx := connect(t, "test", nil), t.Context()
	job := keyedJob(c, "k")
	must(0, job.begin(ctx))
	var summary Summary
	for i, b := range []*batcher{must(newBatcher(ctx, job)), must(newBatcher(ctx, job))} {
		for _, text := range [][]string{first, second}[i] {
			m, size, err := job.build(t.Context(), message.JSON([]byte(text)))
			must(0, err)
			must(0, b.add(ctx, rows.Row{}, m, size))
		}
		summary, err = b.finish(ctx, true)
	}
	for m, err := range c.Log(ctx, client.LogOptions{}) {
		stored = append(stored, must(m, err).Payload().String())
	}
	return stored, summary, err
}

func TestARunThatIsOvertakenAddsOnlyTheRest(t *testing.T) {
	all := []string{"1", "2", "3"}
	stored, summary, err := overtaken(t, all[:2], all)
	if err != nil || !slices.Equal(stored, all) || summary.Count != 3 || summary.Earlier != 2 {
		t.Errorf("stored %v with summary %+v, %v", stored, summary, err)
	}
}

func TestARunThatIsOvertakenByOtherRowsAddsNothing(t *testing.T) {
	stored, _, err := overtaken(t, []string{"9"}, []string{"1", "2"})
	if !problem.Has(err, problem.Conflict) || !slices.Equal(stored, []string{"9"}) {
		t.Errorf("stored %v, %v", stored, err)
	}
}

// The check before publishing is worth nothing unless the server agrees with it.
func TestWhatPassesTheSizeCheckIsStored(t *testing.T) {
	c := connect(t, strings.Repeat("a", message.MaxTopicPart), map[string]string{"bus.max-message-bytes": "2KiB"})
	for _, keyed := range []bool{false, true} {
		job := keyedJob(c, "")
		job.Pattern = job.Pattern.WithMetadata(message.Metadata{}.WithText("label", "value"))
		for size := 2048; ; size-- {
			if keyed {
				job.Key = fmt.Sprintf("%0250d", size)
			}
			payload := message.Bytes(make([]byte, size))
			must(0, job.begin(t.Context()))
			if _, _, err := job.build(t.Context(), payload); err == nil {
				if _, err := job.One(t.Context(), payload); err != nil {
					t.Errorf("%d bytes passed the check, but: %v", size, err)
				}
				break
			}
		}
	}
}
