package compat

import (
	"net/http"
	"path/filepath"
	"regexp"
	"testing"
)

var (
	// Times, and wording that is meant for people.
	timesAndWording = regexp.MustCompile(`(Time|Nanos|At|Ms|\.timestamp|\.created)$|^\.body\.message$|\.problems\[\]\.(at|cause|mend)$`)
	// Positions, cursors, secrets and runs' ids, which a client only hands back.
	opaque = regexp.MustCompile(`^\.body\[\]\.id$|\.(position|executionId|X-Next-Cursor)$|^\.body\.key$|\.message\.(id|traceId)$|^\.body\.data\.traceId$`)
)

func TestTodaysServerAnswersReleasedHTTPRequests(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		address := serve(t, unpack(t, filepath.Join(release, "exchange/data.zip"))).Addr()
		replay(t, address, &matcher{timesAndWording, opaque, map[string]string{}}, readLines[request](t, filepath.Join(release, "exchange/http.jsonl")))
	})
}

// converseOverHTTP only records, so a later release may change it freely.
func converseOverHTTP(c *caller) {
	const post, ok = http.MethodPost, http.StatusOK
	c.get("/api/bus/whoami")
	first := c.post(ok, "/api/bus/publish?topic=Rate/ebs/fx/EUR/USD&cacheMode=CACHE_FOREVER&editable=true", `{"z":1.10,"bid":9007199254740993}`).at("body.first")
	c.do(ok, request{Method: post, Path: "/api/bus/publish?topic=Blob/a/b/c", Body: "\x00\x01", Header: map[string]string{"Content-Type": "application/octet-stream"}})
	for range 2 {
		c.do(ok, request{Method: post, Path: "/api/bus/publish", Header: map[string]string{"Idempotency-Key": "once", "Ordo-Request-Number": "1"}, Body: `[
			{"topic":"Rate/ebs/fx/GBP/USD","payload":{"bid":3},"ifSequence":0,"id":"id-1","traceId":"` + traceID + `","metadata":{"desk":"fx"},"inputs":[1]},
			{"topic":"Limit/risk/fx/EUR","payload":{"max":1},"header":{"editable":true,"causeSequenceNumber":2},"serverEdits":false}]`})
	}
	snapshot := c.get("/api/bus/snapshot")
	c.post(http.StatusConflict, "/api/bus/publish", `{"topic":"Rate/ebs/fx/EUR/USD","payload":1,"ifSequence":0}`)
	c.post(http.StatusBadRequest, "/api/bus/publish", `{"topic":"Rate","payload":1}`)
	c.post(ok, "/api/bus/edit", `{"topic":"Rate/ebs/fx/EUR/USD","version":`+first+`,"patch":{"z":null,"bid":2},"id":"edit-1"}`)
	c.post(ok, "/api/bus/void", `{"topic":"Blob/a/b/c"}`)
	c.post(ok, "/api/bus/void", `{"filters":["Rate/ebs/fx/GBP/USD"]}`)

	edited := c.begin(ok, request{Method: post, Path: "/api/bus/edit", Body: `{"topic":"Limit/risk/fx/EUR","patch":{"max":2},"id":"edit-2","timeoutMs":300000}`, Meanwhile: true})
	offer := c.do(ok, request{Path: "/api/bus/edits", Events: 1})
	c.post(ok, "/api/bus/edits/answer", `{"id":"`+offer.at("body.0.data.id")+`","accept":true,"payload":{"max":3}}`)
	edited()

	c.get("/api/bus/snapshot?filter=Rate&asOf=%s&format=jsonl", first)
	c.get("/api/bus/log?limit=3&cursor=%s", c.get("/api/bus/log?limit=3").at("header.X-Next-Cursor"))
	c.get("/api/bus/history?topic=Rate/ebs/fx/EUR/USD")
	c.get("/api/bus/why?sequenceNumber=%s", snapshot.at(`body.messages.#(topic%"Price/*").header.sequenceNumber`))
	c.get("/api/bus/trace?traceId=%s", traceID)
	c.get("/api/bus/types")

	position := snapshot.at("body.position")
	for _, stream := range []request{
		{Path: "/api/bus/stream?filter=Rate&filter=Price", Events: 3},
		{Path: "/api/bus/stream?filter=Stale&from=1", Events: 2},
		{Path: "/api/bus/stream?filter=Rate&filter=Blob&after=" + position, Events: 3},
		{Path: "/api/bus/stream?filter=Limit&where=payload.max%3C2&batch=true&after=" + position, Events: 1},
	} {
		if stream.Events > 1 {
			c.do(ok, stream)
		}
		stream.WebSocket, stream.Header = true, map[string]string{"Sec-WebSocket-Protocol": "ordo.v1, ordo.key." + c.key}
		c.do(http.StatusSwitchingProtocols, stream)
	}
	c.do(ok, request{Path: "/api/bus/stream?filter=Rate", Header: map[string]string{"Last-Event-ID": position}, Events: 2})

	admin := c.key
	c.key = c.post(http.StatusCreated, "/api/bus/keys", `{"name":"desk","role":"VIEWER","subscribe":["Rate"]}`).at("body.key")
	c.get("/api/bus/snapshot")
	c.do(http.StatusForbidden, request{Path: "/api/bus/snapshot?filter=Price"})
	c.key = admin

	// A run goes last, since its commits take sequence numbers at their own pace.
	c.post(ok, "/api/bus/apply?file=halve.yaml", `{workflowId: halve, edges: [{source: in, target: halve}, {source: halve, target: out}], nodes: [
		{nodeId: in, type: API_TRIGGER}, {nodeId: halve, type: MAPPER, config: {mapping: {half: payload.n / 2}}}, {nodeId: out, type: CONSOLE_TERMINAL}]}`)
	run := c.post(http.StatusAccepted, "/api/workflow/start", `{"sessionId":"default","workflowId":"halve","payload":{"n":8}}`).at("body.data.executionId")
	c.do(ok, request{Path: "/api/executions/" + run + "/results", Header: map[string]string{"Accept": "text/event-stream"}})
	c.get("/api/executions/%s/results", run)
	c.get("/api/executions/%s", run)
}
