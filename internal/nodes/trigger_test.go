package nodes_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/nodes/trigger"
)

func TestConstantSource(t *testing.T) {
	for config, wanted := range map[string]string{
		`variables: {a.b: 1.10, c: "${context.nodeId}", d: {e: "${context.nodeId}"}, f: "${start.none}"}`: `[{"a":{"b":1.10},"c":"it","d":{"e":"${context.nodeId}"}},{}]`,
		`{target: METADATA, variables: {region: eu}}`:                                                     `[{},{"region":"eu"}]`,
	} {
		h := start(t, around(t, "CONSTANT_SOURCE", config))
		h.Start()
		must(t, h.Drain())
		want(t, config, values(t, h, "{payload, metadata}"), wanted)
	}
}

// The clock starts on Wednesday the 2nd of January 2030, at 03:04:05 UTC.
func TestCronIsSprings(t *testing.T) {
	for config, times := range map[string]string{
		`cron: "*/30 * * * * ?"`:                     "2030-01-02T03:04:30Z 2030-01-02T03:05:00Z",
		`cron: "@daily"`:                             "2030-01-03T00:00:00Z 2030-01-04T00:00:00Z",
		`cron: 0 0 0 * * 7`:                          "2030-01-06T00:00:00Z 2030-01-13T00:00:00Z",
		`cron: 0 0 0 * * sat-sun`:                    "2030-01-05T00:00:00Z 2030-01-06T00:00:00Z",
		`cron: 0 0 0 * * SUN-MON`:                    "2030-01-06T00:00:00Z 2030-01-07T00:00:00Z",
		`cron: 0 0 0 13 * FRI`:                       "2030-09-13T00:00:00Z 2030-12-13T00:00:00Z",
		`cron: 0 0 0 L * *`:                          "2030-01-31T00:00:00Z 2030-02-28T00:00:00Z",
		`cron: "0 0 0 ? * MON#1"`:                    "2030-01-07T00:00:00Z 2030-02-04T00:00:00Z",
		`cron: 0 0 0 29 FEB *`:                       "2032-02-29T00:00:00Z 2036-02-29T00:00:00Z",
		"cron: 0 0 9 * * *\nzone: '+05:30'":          "2030-01-02T03:30:00Z 2030-01-03T03:30:00Z",
		"cron: 0 0 12 30,31 3 *\nzone: Europe/Paris": "2030-03-30T11:00:00Z 2030-03-31T10:00:00Z",
	} {
		if !strings.Contains(config, "zone") {
			config += "\nzone: UTC"
		}
		h := start(t, around(t, "SCHEDULE_TRIGGER", config+"\nmaxRuns: 2"))
		h.Start()
		must(t, h.Drain())
		want(t, config, strings.ReplaceAll(values(t, h, "payload.firedAt"), `"`, ""), times)
	}
}

func TestScheduleKeepsItsBeatAndCountThroughDowntime(t *testing.T) {
	h := start(t, around(t, "SCHEDULE_TRIGGER", "{intervalMs: 10000, autoStart: true}"))
	want(t, "autoStart", h.Workflow.Node("it").Options.(*trigger.ScheduleOptions).AutoStart, true)
	h.Start()
	h.Advance(10 * time.Second)
	h.Clock.Add(34 * time.Second)
	h.Restart()
	h.Advance(6 * time.Second)
	want(t, "ticks", values(t, h, "{payload.tick, payload.firedAt.substring(17)}"), `[1,"15Z"] [2,"49Z"] [3,"55Z"]`)
}

func TestScheduleDropsTicksThatOverrun(t *testing.T) {
	h := start(t, strings.Replace(chain("DELAY {delayMs: 100000}"), "API_TRIGGER", "SCHEDULE_TRIGGER, config: {intervalMs: 1}", 1))
	h.Start()
	h.Advance(time.Second)
	want(t, "ticks under way", h.Unfinished(), engine.QueueSize+1)
}

func TestWebhookVerifiesAndShapesARequest(t *testing.T) {
	h := start(t, around(t, "WEBHOOK_TRIGGER", `{path: /shop/orders, secret: "decrypted:key", headers: "X-Event, X-None"}`))
	hook, body := h.Workflow.Node("it").Options.(*trigger.WebhookOptions), []byte(`{"id": 7}`)
	sign := func(key string) string {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write(body)
		return hex.EncodeToString(mac.Sum(nil))
	}
	header := http.Header{"X-Event": {"paid"}, "X-Other": {"no"}}
	for signature, good := range map[string]bool{
		"sha256=" + sign(secret): true, "sha256=" + strings.ToUpper(sign(secret)): true,
		sign(secret): false, "sha256=" + sign(secret) + "z": false, "sha256=" + sign("other"): false, "": false,
	} {
		header.Set("X-Hub-Signature-256", signature)
		want(t, signature, hook.Verify(&expr.Scope{Environment: withSecret}, header.Get, body), good)
	}
	header.Set("X-Hub-Signature-256", "sha256="+sign(""))
	unset := &expr.Environment{Lookup: func(string) (string, bool) { return "", false }}
	want(t, "with no secret", hook.Verify(&expr.Scope{Environment: unset}, header.Get, body), false)
	want(t, "path", hook.Path, "shop/orders")
	want(t, "payload", hook.Payload(header.Get, body).String(), `{"body":"{\"id\": 7}","headers":{"X-Event":"paid"}}`)
}
