package httpapi_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func TestWhatIsPublishedComesBackWhole(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	const payload = `{"z":9223372036854775807,"a":1.10,"s":"<\n>"}`
	cause := u.publish(`{"topic":"T/s/g/null","payload":null}`)
	u.publish(fmt.Sprintf(`{"topic":"T/s/g/EUR/USD","payload": %s,"traceId":"t","metadata":{"n":9007199254740993},"inputs":[%d],
		"header":{"cacheMode":"CACHE_FOREVER","causeSequenceNumber":%[2]d,"publicationNanoTime":9007199254740993}}`, payload, cause), "Ordo-Application", "caf%C3%A9")
	line := u.want(200, `"payload":`+payload, "GET", "/api/bus/snapshot?format=jsonl&filter=T/s/g/EUR/USD", "").body
	for _, part := range []string{`"publicationNanoTime":9007199254740993`, `"metadata":{"n":9007199254740993}`, `"traceId":"t"`, "CACHE_FOREVER", "café", `"inputs":[`} {
		if !strings.Contains(line, part) || strings.Count(line, "\n") != 1 {
			t.Errorf("%s lacks %s", line, part)
		}
	}
	u.publish(line) // what was read can be sent back
	u.want(200, `"count":1`, "POST", "/api/bus/publish?topic=T/s/g/short&editable", " [1, 2] ", "Content-Type", "application/x-www-form-urlencoded")
	u.want(200, "", "POST", "/api/bus/publish?topic=B/s/g/raw", "\x00\xff", "Content-Type", "application/octet-stream")
	u.want(200, "", "POST", "/api/bus/publish?topic=B/s/g/empty", "", "Content-Type", "application/octet-stream")
	u.publish(`{"topic":"B/s/g/encoded","payloadBase64":"AQI="}`)
	u.want(200, `"payloadBase64":"AP8="`, "GET", "/api/bus/snapshot?filter=B", "")
	st.Equal(t, "the Go client's log", st.Payloads(st.Log(t, u.client("reader"), "*")), []string{"null", payload, payload, "[1,2]", "\x00\xff", "", "\x01\x02"})
}

func TestBadRequestsNameTheFaultAndStoreNothing(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{Settings: map[string]string{"http.max-body-bytes": "1KiB"}})
	head := u.publish(`{"topic":"T/s/g/a","payload":1}`)
	for _, c := range []struct {
		route, body string
		status      int
		says        string
	}{
		{"publish", ``, 400, "body: "},
		{"publish", `{"topic":"T/s/g/a","payload":1}{}`, 400, "one JSON value"},
		{"publish", `[]`, 400, "empty"},
		{"publish", `null`, 400, "no topic"},
		{"publish", `{"topic":"T/s/g/a"}`, 400, "no payload"},
		{"publish", `{"topic":"T/s/g/a","payload":1,"ifSequnce":0}`, 400, "ifSequnce"},
		{"publish", `{"topic":"T/s/g/a","payload":1,"header":{"editable":"yes"}}`, 400, "editable cannot be a JSON string; give true or false"},
		{"publish", `{"topic":"T/s/g/a","payload":1,"header":{"cacheMode":"NEVER"}}`, 400, "not a cache mode"},
		{"publish", `{"topic":"T/s/g/a","payload":1,"header":{"causeSequenceNumber":999}}`, 400, "not an earlier message"},
		{"publish", `{"topic":"T/s/g/a","payloadBase64":"AP8="}`, 400, "holds JSON"},
		{"publish", `[{"topic":"New/s/g/a","payload":1},{"topic":"T/s","payload":1}]`, 400, "body[1]: topic"},
		{"publish", `[{"topic":"T/s/g/b","payload":1},{"topic":"T/s/g/a","payload":1,"ifSequence":0}]`, 409, "version is"},
		{"publish", `{"topic":"T/s/g/a","payload":"` + strings.Repeat("x", 1024) + `"}`, 413, "http.max-body-bytes"},
		{"publish?topic=T/s/g/a", `{`, 400, "octet-stream"},
		{"publish?topic=T/s/g/a&ifSequence=0", `2`, 409, "version is"},
		{"publish?topic=T/s/g/a&ifSequence=", `2`, 400, "ifSequence: "},
		{"publish?topic=T/s/g/a&if=0", `2`, 400, "is unknown"},
		{"void", `{}`, 400, "one topic"},
		{"void", `{"filters":["T"],"ifSequence":1}`, 400, "only filters"},
		{"void", `{"topic":"T/s/g/a","ifSequence":1}`, 409, "version is"},
		{"edit", `{"topic":"T/s/g/a"}`, 400, "no patch"},
		{"edit", `{"topic":"T/s/g/none","patch":{}}`, 404, ""},
	} {
		u.want(c.status, c.says, "POST", "/api/bus/"+c.route, c.body)
	}
	for _, path := range []string{"snapshot?filter=T//", "snapshot?filters=T", "snapshot?where=(", "log?from=-1", "log?cursor=5", "log?format=csv", "stream?conflate=maybe", "stream?after=1.2.3.4"} {
		u.want(400, "", "GET", "/api/bus/"+path, "")
	}
	u.want(200, fmt.Sprintf(`"sequenceNumber":%d,`, head), "GET", httpapi.StatusPath, "")
}

func TestVoidsAndEdits(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	version := u.publish(`[{"topic":"T/s/g/a","payload":1},{"topic":"T/s/h/b","payload":2},{"topic":"T/s/h/c","payload":3},
		{"topic":"T/s/g/limit","payload":{"n":1,"m":9007199254740993},"header":{"editable":true}}]`)
	u.want(200, `"count":1`, "POST", "/api/bus/void", `{"topic":"T/s/g/a"}`)
	u.want(200, `"count":2`, "POST", "/api/bus/void", `{"filters":["T/*/h"]}`)
	edit := fmt.Sprintf(`{"topic":"T/s/g/limit","version":%d,"patch":{"n":2}}`, version)
	u.want(200, "sequenceNumber", "POST", "/api/bus/edit", edit)
	u.want(409, "", "POST", "/api/bus/edit", edit)
	st.Equal(t, "snapshot", st.Payloads(u.list("/api/bus/snapshot").Messages), []string{`{"n":2,"m":9007199254740993}`})
}

func TestAnIdempotencyKeyHoldsAcrossRacesAndARestart(t *testing.T) {
	t.Parallel()
	options := server.Options{DataDir: t.TempDir()}
	s := st.Start(t, options)
	u := user{t: t, address: s.Addr()}
	const batch = `[{"topic":"T/s/g/a","payload":1,"ifSequence":0},{"topic":"T/s/g/b","payload":2}]`
	answers := make([]string, 8)
	var racing sync.WaitGroup
	for i := range answers {
		racing.Go(func() { answers[i] = u.do("POST", "/api/bus/publish", batch, "Idempotency-Key", "k").body })
	}
	racing.Wait()
	st.Check(t, s.Close())
	u = start(t, options)
	again := u.want(200, "", "POST", "/api/bus/publish", batch, "Idempotency-Key", "k")
	log := u.list("/api/bus/log").Messages
	st.Equal(t, "log", st.Payloads(log), []string{"1", "2"})
	want := fmt.Sprintf(`{"count":2,"first":%d,"last":%d}`+"\n", log[0].Header().SequenceNumber, log[1].Header().SequenceNumber)
	for _, got := range append(answers, again.body) {
		if got != want || again.header.Get("Idempotent-Replayed") != "true" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	const other = `{"topic":"T/s/g/c","payload":3}`
	u.want(409, "different request", "POST", "/api/bus/publish", other, "Idempotency-Key", "k")
	u.publish(other, "Idempotency-Key", "k", "Ordo-Application", "another")
	u.want(409, "version is", "POST", "/api/bus/publish", batch, "Idempotency-Key", "refused")
	u.publish(other, "Idempotency-Key", "refused")
}

func TestTheLogIsPaged(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	var want, got []string
	var last uint64
	for i := range 6 {
		last, want = u.publish(fmt.Sprintf(`[{"topic":"Other/s/g/a","payload":0},{"topic":"T/s/g/a","payload":%d}]`, i)), append(want, fmt.Sprint(i))
	}
	pages := 0
	for cursor := ""; cursor != "" || pages == 0; pages++ {
		a := u.want(200, "", "GET", "/api/bus/log?filter=T&limit=2&cursor="+cursor, "")
		got, cursor = append(got, st.Payloads(decode[listing](t, a.body).Messages)...), a.header.Get("X-Next-Cursor")
	}
	if st.Equal(t, "pages", got, want); pages != 3 {
		t.Errorf("it took %d pages", pages)
	}
	st.Equal(t, "a range", st.Payloads(u.list(fmt.Sprintf("/api/bus/log?filter=T&from=%d&to=%d", last-4, last-1)).Messages), want[3:5])
	if lines := u.want(200, "", "GET", "/api/bus/log", "", "Accept", "application/x-ndjson").body; strings.Count(lines, "\n") != 12 {
		t.Errorf("as lines: %s", lines)
	}
}

func TestATypedPayloadIsEncodedAndDecoded(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	c := u.client("reader")
	_, err := c.AddSchema(st.Context(t), client.Schema{Encoding: "sbe", Definition: []byte(`
		<sbe:messageSchema xmlns:sbe="http://fixprotocol.io/2016/sbe" package="p" id="7" version="0"><types><composite name="messageHeader">
		<type name="blockLength" primitiveType="uint16"/><type name="templateId" primitiveType="uint16"/>
		<type name="schemaId" primitiveType="uint16"/><type name="version" primitiveType="uint16"/></composite></types>
		<sbe:message name="Tick" id="1"><field name="n" id="1" type="int64"/></sbe:message></sbe:messageSchema>`)})
	st.Check(t, err)
	const payload = `{"n":9007199254740993}`
	u.publish(`{"topic":"Tick/s/g/a","payload":` + payload + `}`)
	u.want(400, "body", "POST", "/api/bus/publish", `{"topic":"Tick/s/g/a","payload":{"n":"many"}}`)
	if stored := st.Log(t, c, "Tick")[0].Payload().String(); !strings.HasSuffix(stored, "\x01\x00\x00\x00\x00\x00\x20\x00") {
		t.Errorf("it is stored as %q", stored)
	}
	s := u.stream("filter=Tick")
	u.want(200, "", "POST", "/api/bus/void", `{"topic":"Tick/s/g/a"}`)
	s.expect("CACHED a "+payload, "snapshot", "message a void")
}

func TestNumberedRequestsShareOneMemoryAndKeepTheirOrder(t *testing.T) {
	t.Parallel()
	options := server.Options{DataDir: t.TempDir()}
	s := st.Start(t, options)
	u := user{t: t, address: s.Addr()}
	send := func(number, payload int) answer {
		return u.do("POST", "/api/bus/publish?topic=T/s/g/a", fmt.Sprint(payload), "Idempotency-Key", "p", "Ordo-Request-Number", fmt.Sprint(number))
	}
	// Attempts that a client has given up on race with its later ones.
	const requests = 12
	answers := make([]answer, 2*requests)
	var racing sync.WaitGroup
	for i := range answers {
		racing.Go(func() { answers[i] = send(1+i/2, 1+i/2) })
	}
	racing.Wait()
	stored, previous := map[int]string{}, 0
	for _, m := range u.list("/api/bus/log").Messages {
		number := decode[int](t, m.Payload().String())
		if number <= previous {
			t.Fatalf("%d is stored after %d", number, previous)
		}
		previous, stored[number] = number, fmt.Sprintf(`{"count":1,"first":%d,"last":%[1]d}`+"\n", m.Header().SequenceNumber)
	}
	for i, a := range answers {
		if a.body != stored[1+i/2] && (1+i/2 == requests || !strings.Contains(a.body, "has gone on to request")) {
			t.Errorf("request %d got %s; stored: %s", 1+i/2, a.body, stored[1+i/2])
		}
	}
	st.Check(t, s.Close())
	u = start(t, options)
	same(t, "a repeat", send(requests, requests).body, stored[requests])
	same(t, "another body", send(requests, 0).status, 409)
	same(t, "a lower number", send(1, 1).status, 409)
	same(t, "a gap", send(requests+5, 0).status, 200)
	same(t, "memories", len(u.list("/api/bus/snapshot?filter=ordo.position").Messages), 1)
	u.want(400, "count from 1", "POST", "/api/bus/publish?topic=T/s/g/a", "1", "Idempotency-Key", "p", "Ordo-Request-Number", "0")
	u.want(400, "no Idempotency-Key", "POST", "/api/bus/publish?topic=T/s/g/a", "1", "Ordo-Request-Number", "1")
}

func TestTypesAreCountedWithinAKeysFilters(t *testing.T) {
	t.Parallel()
	admin := start(t, server.Options{}).withKey(`{"name":"a"}`)
	admin.publish(`[{"topic":"T/s/eu/1","payload":1},{"topic":"T/s/eu/1","payload":2},{"topic":"T/s/us/2","payload":1},
		{"topic":"Gone/s/g/1","payload":1},{"topic":"Gone/s/g/1","header":{"voided":true}}]`)
	count := func(u user) string {
		return fmt.Sprint(decode[struct {
			Types []struct {
				Name   string
				Topics int
			}
		}](t, u.want(200, "", "GET", "/api/bus/types", "").body).Types)
	}
	same(t, "all", count(admin), "[{Gone 0} {T 2}]")
	same(t, "some", count(admin.withKey(`{"name":"v","role":"VIEWER","subscribe":["T/*/eu"]}`)), "[{T 1}]")
	same(t, "none", count(admin.withKey(`{"name":"p","role":"OPERATOR","publish":["T"]}`)), "[]")
}
