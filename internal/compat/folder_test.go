package compat

import (
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
)

// Stored times must be the same to the nanosecond. These are what a server makes up as it answers: the time, where the
// bus and its epoch now are, and its wording.
var madeUpNow = regexp.MustCompile(`\.relayNanoTime$|^\.body\.(timestamp|sequenceNumber|through|position|message)$|^\.body\[\]\.id$|\.problems\[\]\.(at|cause|mend)$`)

func TestReleasedDataOpensWholeAndCarriesOn(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		for name, folder := range map[string]func(*testing.T, string) string{"as it was left": asLeft, "from the journal alone": journalAlone, "from a backup": restored} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				data := folder(t, release)
				ordo(t, nil, "verify", "--data", data)
				checkAndCarryOn(open(t, data), release)
				ordo(t, nil, "verify", "--data", data)
			})
		}
	})
}

func checkAndCarryOn(v *visit, release string) {
	replay(v.t, v.address, &matcher{free: madeUpNow}, readLines[request](v.t, filepath.Join(release, "answers.jsonl")))
	checkReaders(v)
	checkTypes(v)
	carryOnPublishing(v)
	carryOnBusWork(v, release)
	carryOnApprovals(v, release)
	carryOnTimers(v)
	v.close()
}

func asLeft(t *testing.T, release string) string {
	return unpack(t, filepath.Join(release, "data.zip"))
}

func journalAlone(t *testing.T, release string) string {
	data := asLeft(t, release)
	for _, kind := range []string{"*.checkpoint", "*.index"} {
		for _, file := range must(filepath.Glob(filepath.Join(data, kind)))(t) {
			st.Check(t, os.Remove(file))
		}
	}
	return data
}

func restored(t *testing.T, release string) string {
	backup, data := must(os.Open(filepath.Join(release, "backup.tar.gz")))(t), t.TempDir()
	defer backup.Close()
	ordo(t, must(gzip.NewReader(backup))(t), "restore", "-", "--data", data)
	return data
}

var errEnough = errors.New("enough")

// next returns a subscription's first message.
func next(t *testing.T, c *client.Client, options client.SubscribeOptions) (first message.Message) {
	t.Helper()
	subscription := must(c.Subscribe(st.Context(t), options))(t)
	defer subscription.Close()
	st.Refused(t, subscription.Run(st.Context(t), client.Handlers{Message: func(m message.Message) error {
		first = m
		return errEnough
	}}), errEnough)
	return first
}

func checkReaders(v *visit) {
	t, ctx := v.t, st.Context(v.t)
	logged := st.Log(t, v.client, "Tick")
	same(t, "ticks", len(logged), ticks)
	for i, m := range logged {
		same(t, "a packed record", fmt.Sprint(m.Topic(), m.Payload()), fmt.Sprint(tick(i).Topic(), tick(i).Payload()))
	}
	for _, part := range []string{"base", "checkpoint", "tail"} {
		named := must(v.client.LoadPosition(ctx, part))(t)
		same(t, "a position's note", string(named.Note), part)
		if part == "base" {
			continue // retention has passed it
		}
		same(t, "what follows a position", next(t, v.client, client.SubscribeOptions{After: named.Position}).Topic().String(), "Note/desk/"+part+"/batched")
		job := next(t, v.client, client.SubscribeOptions{Filters: []string{"Job/desk/" + part}, Group: part})
		same(t, "a group's next message", job.Topic().String(), "Job/desk/"+part+"/1")
	}
}

func checkTypes(v *visit) {
	t, ctx := v.t, st.Context(v.t)
	checkTyped(t, v.client)
	publishTyped(t, v.client) // today's definitions must be taken for the stored ones
	described := map[string]string{}
	for _, info := range must(v.client.Types(ctx))(t) {
		described[info.Name] = fmt.Sprint(info.Encoding, " ", info.Version, " ", info.Retired)
	}
	for name, want := range map[string]string{
		"Note": "flexible 1 false", "Blob": "bytes 1 false", "Order": "dto 2 false", "Quote": "sbe 1 false",
		"Source": "protobuf 1 false", "Fill": "custom 1 false", "Typo": "flexible 1 true",
	} {
		same(t, "the type "+name, described[name], want)
	}
}

func carryOnPublishing(v *visit) {
	t, ctx := v.t, st.Context(v.t)
	feed := v.connect("feed")
	same(t, "the feed's own count", must(feed.LastApplicationSequenceNumber(ctx))(t), 6)
	_, err := feed.Publish(ctx, st.JSON("Note/desk/-/1", `1`))
	st.Refused(t, err, client.ErrForbidden)
	rate := v.awaitValue("Rate/feed/base/EUR", `1.0841`)
	must(feed.PublishIf(ctx, message.New(rate.Topic(), rate.Payload()), rate.Header().SequenceNumber))(t)
	must(feed.Edit(ctx, client.Edit{Topic: message.MustParseTopic("Limit/desk/base/EUR"), Patch: message.JSON([]byte(`{"min":0}`)), Timeout: time.Minute}))(t)
	v.awaitValue("Limit/desk/base/EUR", `{"max":2,"min":0}`)
	st.Check(t, feed.Close())
}

func carryOnBusWork(v *visit, release string) {
	v.publish("Cost/shop/uk/kettle", `{"cents":200}`)
	v.awaitValue("Price/shop/uk/kettle", `{"cents":205}`)
	same(v.t, "prices, each made once", len(st.Log(v.t, v.client, "Price")), 2)

	v.publish("Leg/desk/-/1", `{"leg":1}`)
	v.publish("Leg/desk/-/2", `{"leg":2}`)
	v.awaitValue("Pair/desk/-/latest", `{"legs":[1,2]}`)

	v.publish("Visit/web/-/4", `{}`)
	v.awaitValue("Count/desk/-/visits", `{"key":"visits","value":4}`)

	v.await("/api/bus/status", `body.workflows.#(workflowId=="shares").state`, "STOPPED")
	v.post(http.StatusOK, "/api/bus/skip?sessionId=desk&workflowId=shares", "")
	v.awaitValue("Share/desk/-/latest", `{"each":30}`)

	const window = 315360000000 // milliseconds, as in baskets.yaml
	sold := v.awaitValue("Sale/shop/-/1", `{"cents":30}`).Header().SequencerNanoTime / 1e6
	closed := time.Now().UnixMilli()/window > sold/window
	if closed {
		v.awaitValue("Total/shop/-/takings", `{"cents":30}`)
	}

	mend := strings.NewReplacer("payload.qty", "(payload['qty'] ?: 1)", "by: window, windowMs: 315360000000", "size: 2")
	baskets := must(os.ReadFile(filepath.Join(release, "workflows/recipes/baskets.yaml")))(v.t)
	st.Check(v.t, v.server.Apply(st.Context(v.t), "baskets.yaml", []byte(mend.Replace(string(baskets)))))
	v.post(http.StatusOK, "/api/bus/dead/redrive?sessionId=shop", "")
	v.awaitValue("Total/shop/-/basket", `{"cents":27,"complete":true}`)
	if !closed {
		v.publish("Sale/shop/-/2", `{"cents":12}`)
		v.awaitValue("Total/shop/-/takings", `{"cents":42}`)
	}
}

// age is how long ago the folder's timers and approvals were set, to within the time that recording took.
func age(v *visit) time.Duration {
	return time.Since(time.Unix(0, v.awaitValue("Reminder/desk/-/1", `{"call":"back"}`).Header().SequencerNanoTime))
}

// carryOnApprovals answers four; the last opens only when the queued run has got its place.
func carryOnApprovals(v *visit, release string) {
	const timeout = 315360000 * time.Second // as in desk.yaml
	if age(v) > timeout {
		// They have passed their messages on by themselves.
		v.awaitValue("Paid/desk/-/refund", `{"id":"refund"}`)
		v.awaitValue("Paid/desk/-/run", `{"id":"run"}`)
		return
	}
	replay(v.t, v.address, &matcher{free: madeUpNow}, readLines[request](v.t, filepath.Join(release, "waiting.jsonl")))
	for range 4 {
		var open verbatim
		st.Eventually(v.t, "an approval is open", func() bool {
			open = v.get("/api/inputs?state=OPEN")
			return open.at("body.data.0.id") != ""
		})
		v.post(http.StatusOK, "/api/executions/"+open.at("body.data.0.executionId")+"/inputs/"+open.at("body.data.0.id")+"/answer", `{"decision":"approve"}`)
	}
	for _, id := range []string{"refund", "run", "queued", "child"} {
		v.awaitValue("Paid/desk/-/"+id, `{"id":"`+id+`"}`)
	}
	v.awaitValue("Paid/desk/-/parent", `{"child":"SUCCESS"}`)
}

func carryOnTimers(v *visit) {
	if age(v) < 0 {
		v.t.Log("This machine's clock is before the recording, so its timers are not awaited.")
		return
	}
	v.awaitValue("Due/desk/-/delay", `{"call":"back"}`)
	v.awaitValue("Due/desk/-/schedule", `{"tick":1}`)
	same(v.t, "timers that fired", len(st.Log(v.t, v.client, "Due")), 2)
}
