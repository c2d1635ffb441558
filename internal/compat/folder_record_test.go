package compat

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

// A visit is one run of a server on a data folder, with an ADMIN's client and caller.
type visit struct {
	*caller
	server *server.Server
	client *client.Client
	data   string
}

// secret is the key of this name in every release's folder.
func secret(name string) string { return "compat-" + name + "-0123456789abcdef0123456789abcdef" }

func open(t *testing.T, data string, settings ...string) *visit {
	return enter(t, serve(t, data, settings...), data)
}

func enter(t *testing.T, s *server.Server, data string) *visit {
	v := &visit{server: s, data: data}
	v.caller = &caller{t: t, address: v.server.Addr(), key: secret("admin")}
	v.client = v.connect("admin")
	return v
}

func (v *visit) connect(key string) *client.Client {
	return st.ConnectWith(v.t, client.Options{Servers: []string{v.address}, Key: secret(key), ServerEdits: true})
}

func (v *visit) close() { st.Check(v.t, errors.Join(v.client.Close(), v.server.Close())) }

func (v *visit) publish(topic, payload string) uint64 {
	v.t.Helper()
	return st.Publish(v.t, v.client, st.JSON(topic, "%s", payload))
}

// awaitValue waits until a topic has this payload, and returns its message.
func (v *visit) awaitValue(topic, payload string) (m message.Message) {
	v.t.Helper()
	st.Eventually(v.t, topic+" is "+payload, func() bool {
		var err error
		m, _, err = v.client.Get(st.Context(v.t), message.MustParseTopic(topic))
		st.Check(v.t, err)
		return m.Payload().String() == payload
	})
	return m
}

func (v *visit) has(pattern string) bool {
	return len(must(filepath.Glob(filepath.Join(v.data, pattern)))(v.t)) > 0
}

func (v *visit) fill(bytes int) {
	const each = 32 << 10
	for range bytes / each {
		st.Publish(v.t, v.client, message.New(message.MustParseTopic("Filler/-/-/-"), message.Bytes(make([]byte, each))).WithCacheMode(message.DoNotCache))
	}
}

func makeKey(c *caller, name, fields string) {
	c.post(http.StatusCreated, "/api/bus/keys", fmt.Sprintf(`{"name":%q,"sha256":"%x",%s}`, name, sha256.Sum256([]byte(secret(name))), fields))
}

// recordFolder has three runs of a server fill a folder: one for the base, one for the checkpoint, and one for what follows it.
func recordFolder(t *testing.T, release string) {
	data := t.TempDir()
	first := serve(t, data)
	makeKey(&caller{t: t, address: first.Addr()}, "admin", `"role":"ADMIN"`)
	st.Check(t, first.Close())

	v := open(t, data, "journal.max-bytes=256KiB")
	storeKeys(v)
	storeTypes(t, v.client)
	last := storeValues(v, "base")
	v.fill(1 << 20)
	st.Eventually(t, "the base has all that", func() bool { return v.oldest() > last })
	v.close()

	v = open(t, data, "journal.max-bytes=8MiB")
	storeValues(v, "checkpoint")
	storeTicks(v)
	storeBusWork(v)
	runs := storeRuns(v)
	v.fill(3 << 19)
	st.Eventually(t, "the index has a file", func() bool { return v.has("*.index") })
	v.close()

	v = open(t, data)
	storeValues(v, "tail")
	v.publish("Visit/web/-/3", `{}`)
	v.awaitValue("Count/desk/-/visits", `{"key":"visits","value":3}`)
	writeLines(t, filepath.Join(release, "answers.jsonl"), ask(v, runs[:2]))
	writeLines(t, filepath.Join(release, "waiting.jsonl"), askWhatWaits(v, runs[2:]))

	var backup bytes.Buffer
	packer := gzip.NewWriter(&backup)
	_, archive := st.Ask(t, http.MethodGet, "http://"+v.address+"/api/bus/backup", v.key, nil)
	must(packer.Write(archive))(t)
	st.Check(t, packer.Close())
	st.Check(t, os.WriteFile(filepath.Join(release, "backup.tar.gz"), backup.Bytes(), 0o644))

	same(t, "timers that fell due too soon", len(st.Log(t, v.client, "Due")), 0)
	v.close()
	for _, kind := range []string{"*.base", "*.checkpoint", "*.journal", "*.index"} {
		same(t, "the folder has a "+kind, v.has(kind), true)
	}
	pack(t, data, filepath.Join(release, "data.zip"))
	recordCluster(t, release)
}

func storeKeys(v *visit) {
	makeKey(v.caller, "feed", `"role":"OPERATOR","application":"pricer","publish":["Rate"],"subscribe":["Rate"],"edit":["Limit"]`)
	makeKey(v.caller, "desk", `"role":"VIEWER","sessions":["desk"],"expires":"2200-01-01T00:00:00Z","requestsPerMinute":600`)
	makeKey(v.caller, "gone", `"role":"VIEWER"`)
	v.do(http.StatusOK, request{Method: http.MethodDelete, Path: "/api/bus/keys/gone"})
}

// storeValues publishes in each way that there is, under a group that names the part of the folder.
func storeValues(v *visit, part string) (last uint64) {
	t, c, ctx := v.t, v.client, st.Context(v.t)
	note := func(id string) message.Message {
		return st.JSON("Note/desk/"+part+"/"+id, `{"z":1.10,"a":9007199254740993,"é":%q}`, id)
	}
	st.Publish(t, c, note("cached").WithPayload(message.JSON([]byte(`"replaced"`))))
	cause := st.Publish(t, c, note("cached"))
	input := st.Publish(t, c, note("forever").WithCacheMode(message.CacheForever))
	st.Publish(t, c, note("passing").WithCacheMode(message.DoNotCache))
	st.Publish(t, c, note("voided"))
	st.Publish(t, c, message.Void(note("voided").Topic()))
	st.Publish(t, c, fullEnvelope(t, note("a/whole/envelope")).WithCause(cause).WithInputs(input))

	limit := st.JSON("Limit/desk/"+part+"/EUR", `{"max":1,"note":"new"}`).WithEditable(true)
	st.Publish(t, c, limit)
	must(c.Edit(ctx, client.Edit{Topic: limit.Topic(), Patch: message.JSON([]byte(`{"max":2,"note":null}`)), Timeout: time.Minute}))(t)

	feed := v.connect("feed")
	for range 2 {
		st.Check(t, feed.Lead(ctx, client.LeadOptions{Lease: time.Minute}, func(ctx context.Context, term client.Term) error {
			_, err := term.Client.Publish(ctx, st.JSON("Rate/feed/"+part+"/EUR", `1.0841`))
			return err
		}))
	}
	st.Check(t, feed.Close())

	// The group stays before this job, and the position after it.
	if part != "base" { // retention would pass it
		must(c.Subscribe(ctx, client.SubscribeOptions{Filters: []string{"Job/desk/" + part}, Group: part}))(t).Close()
	}
	v.publish("Job/desk/"+part+"/1", `{"job":1}`)
	var batch client.Batch
	batch.AddIf(note("batched"), 0)
	batch.SavePosition(client.NamedPosition{Name: part, Position: must(c.Snapshot(ctx, client.SnapshotOptions{}))(t).Position(), Note: []byte(part)})
	return must(c.PublishBatch(ctx, &batch))(t).Last
}

const ticks = 300

func tick(i int) message.Message {
	return st.JSON(fmt.Sprint("Tick/feed/-/", i%7), `{"tick":%d,"pad":"%060d"}`, i, i)
}

// storeTicks writes a batch that is large enough to be packed.
func storeTicks(v *visit) {
	var batch client.Batch
	for i := range ticks {
		batch.Add(tick(i))
	}
	must(v.client.PublishBatch(st.Context(v.t), &batch))(v.t)
}

func apply(t *testing.T, s *server.Server, recipe string) {
	st.Check(t, s.Apply(st.Context(t), recipe, must(os.ReadFile(filepath.Join("testdata/recipes", recipe)))(t)))
}

func storeBusWork(v *visit) {
	for _, recipe := range []string{"pricing.yaml", "desk.yaml", "baskets.yaml"} {
		apply(v.t, v.server, recipe)
	}
	v.publish("Margin/shop/uk/all", `{"cents":5}`)
	v.publish("Cost/shop/uk/kettle", `{"cents":100}`)
	v.publish("Leg/desk/-/1", `{"leg":1}`)
	v.publish("Visit/web/-/1", `{}`)
	v.publish("Visit/web/-/2", `{}`)
	v.publish("Refund/desk/-/1", `{"id":"refund"}`)
	v.publish("Reminder/desk/-/1", `{"call":"back"}`)
	v.publish("Sale/shop/-/1", `{"cents":30}`)
	v.publish("Basket/shop/-/1", `{"lines":[{"cents":10,"qty":2},{"cents":7}]}`)
	v.publish("Pot/desk/-/1", `{"cents":90,"people":0}`)
	last := v.publish("Pot/desk/-/2", `{"cents":90,"people":3}`)
	v.await("/api/bus/status", `body.workflows.#(workflowId=="shares").state`, "STOPPED")
	v.await("/api/bus/status", fmt.Sprintf(`body.workflows.#(state=="RUNNING")#|#(position<%d)#|#`, last), "0")
}

// storeRuns leaves a run in each state, and returns their ids. The first two have ended.
func storeRuns(v *visit) (runs []string) {
	v.post(http.StatusOK, "/api/scheduler/limits?maxPerWorkflow=1", "")
	for _, run := range []struct{ workflow, payload, status string }{
		{"halve", `{"n":8}`, "SUCCESS"},
		{"halve", `{}`, "FAILURE"},
		{"approve", `{"id":"run"}`, "RUNNING"},
		{"approve", `{"id":"queued"}`, "QUEUED"},
		{"delegate", `{"id":"child"}`, "RUNNING"},
	} {
		body := fmt.Sprintf(`{"sessionId":"desk","workflowId":%q,"payload":%s}`, run.workflow, run.payload)
		id := v.do(http.StatusAccepted, request{
			Method: http.MethodPost, Path: "/api/workflow/start", Body: body, Header: map[string]string{"Idempotency-Key": fmt.Sprint(len(runs))},
		}).at("body.data.executionId")
		v.await("/api/executions/"+id, "body.data.status", run.status)
		runs = append(runs, id)
	}
	v.await("/api/inputs", "body.data.#", "3")
	return runs
}

// ask puts the questions whose answers must never change. None is about Due or Paid, which timers may publish.
func ask(v *visit, ended []string) []request {
	const types = "filter=Note&filter=Limit&filter=Rate&filter=Job&filter=Blob&filter=Order&filter=Quote&filter=Source&filter=Fill&filter=Typo" +
		"&filter=Margin&filter=Cost&filter=Price&filter=Count&filter=Pair&filter=Share&filter=Total/shop/-/basket"
	price := v.awaitValue("Price/shop/uk/kettle", `{"cents":105}`)
	oldest := v.oldest()
	position := v.get("/api/bus/snapshot?asOf=%d", price.Header().CauseSequenceNumber).at("body.position")
	head := v.get("/api/bus/snapshot").at("body.sequenceNumber")

	c := &caller{t: v.t, address: v.address, key: v.key}
	c.get("/api/bus/snapshot?" + types)
	c.get("/api/bus/snapshot?filter=Note&filter=Limit&asOf=%d", oldest)
	c.get("/api/bus/snapshot?filter=Count/desk/-/visits&asOf=%s", head)
	c.get("/api/bus/log?%s&filter=ordo.edit&from=%d&to=%s", types, oldest, head)
	c.do(http.StatusGone, request{Path: "/api/bus/log?from=1"})
	c.do(http.StatusOK, request{Path: "/api/bus/stream?filter=Count&after=" + position, Events: 3})
	c.get("/api/bus/history?topic=Note/desk/checkpoint/cached")
	c.get("/api/bus/why?sequenceNumber=%d", price.Header().SequenceNumber)
	c.get("/api/bus/effects?sequenceNumber=%d", price.Header().CauseSequenceNumber)
	c.get("/api/bus/trace?traceId=%s", traceID)
	c.get("/api/bus/keys")
	c.get("/api/bus/dead")
	for _, session := range []string{"default", "desk", "shop"} {
		c.get("/api/sessions/%s/config", session)
	}
	c.get("/api/executions?workflowId=halve")
	for _, id := range ended {
		c.get("/api/executions/%s", id)
		c.get("/api/executions/%s/results", id)
		c.get("/api/executions/%s/log", id)
		c.get("/api/executions/%s/graph", id)
	}
	for name, status := range map[string]int{"feed": http.StatusOK, "desk": http.StatusForbidden, "gone": http.StatusUnauthorized} {
		c.key = secret(name)
		c.do(status, request{Path: "/api/bus/snapshot"})
	}
	c.key = ""
	c.do(http.StatusUnauthorized, request{Path: "/api/bus/snapshot"})
	return c.requests
}

// askWhatWaits puts those whose answers hold until the approvals time out.
func askWhatWaits(v *visit, runs []string) []request {
	c := &caller{t: v.t, address: v.address, key: v.key}
	c.get("/api/inputs")
	c.get("/api/bus/snapshot?filter=Paid")
	for _, id := range runs {
		c.get("/api/executions/%s", id)
	}
	return c.requests
}

func (v *visit) oldest() uint64 {
	return must(strconv.ParseUint(v.get("/api/bus/status").at("body.journal.oldest"), 10, 64))(v.t)
}
