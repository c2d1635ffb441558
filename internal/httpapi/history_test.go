package httpapi_test

import (
	"fmt"
	"strings"
	"testing"

	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

type historyPage struct {
	Messages                   []message.Message
	NextBefore, TrimmedThrough uint64
}

func (u user) history(query string) historyPage {
	u.t.Helper()
	return decode[historyPage](u.t, u.want(200, "", "GET", "/api/bus/history?"+query, "").body)
}

func (p historyPage) String() string {
	var words []string
	for _, m := range p.Messages {
		if m.Header().Voided {
			words = append(words, "void")
		} else {
			words = append(words, string(m.Payload().Bytes()))
		}
	}
	return strings.Join(words, " ")
}

func TestHistoryIsOneTopicsMessagesLatestFirst(t *testing.T) {
	u := start(t, server.Options{})
	u.publish(`[{"topic":"T/s/g/a/b","payload":{"z":9007199254740993,"a":1.50}},{"topic":"T/s/g/a","payload":0}]`)
	u.want(200, "", "POST", "/api/bus/publish?topic=T/s/g/a/b&cacheMode=DO_NOT_CACHE", "2")
	u.want(200, "", "POST", "/api/bus/void", `{"topic":"T/s/g/a/b"}`)
	u.publish(`{"topic":"T/s/g/a/b","payload":3}`)

	first := u.history("topic=T/s/g/a/b&limit=2")
	same(t, "the first page", first.String(), "3 void")
	u.publish(`{"topic":"T/s/g/a/b","payload":4}`)
	last := u.history(fmt.Sprint("topic=T/s/g/a/b&limit=2&before=", first.NextBefore))
	same(t, "the last page", last.String(), `2 {"z":9007199254740993,"a":1.50}`)
	same(t, "its nextBefore", last.NextBefore, 0)
	same(t, "its trimmedThrough", last.TrimmedThrough, 0)
	same(t, "before a number that is yet to come", u.history("topic=T/s/g/a&before=999").String(), "0")
	for _, query := range []string{"topic=T/s/g/none", "topic=None/s/g/a", "topic=T/s/g/a&before=1"} {
		u.want(200, `{"messages":[]}`, "GET", "/api/bus/history?"+query, "")
	}

	u.publish("[" + strings.Repeat(`{"topic":"T/s/g/many","payload":1},`, 1000) + `{"topic":"T/s/g/many","payload":1}]`)
	same(t, "a page by default", len(u.history("topic=T/s/g/many").Messages), 100)
	same(t, "the largest page", len(u.history("topic=T/s/g/many&limit=5000").Messages), 1000)
}

func TestHistoryRefusesBadQuestionsAndOtherKeysTopics(t *testing.T) {
	admin := start(t, server.Options{}).withKey(`{"name":"admin"}`)
	admin.publish(`[{"topic":"T/s/open/a","payload":1},{"topic":"T/s/shut/a","payload":2}]`)
	u := admin.withKey(`{"name":"some","role":"VIEWER","subscribe":["T/*/open"]}`)
	same(t, "what it may read", u.history("topic=T/s/open/a").String(), "1")
	for _, topic := range []string{"T/s/shut/a", "T/s/shut/none"} {
		u.want(403, "keep to T/*/open", "GET", "/api/bus/history?topic="+topic, "")
	}
	admin.withKey(`{"name":"all","role":"VIEWER"}`).want(403, "may read nothing", "GET", "/api/bus/history?topic=ordo.dead/s/g/a", "")
	for query, says := range map[string]string{
		"": "it is missing", "topic=T/s": `"topic"`, "topic=T/*/open/a": `"topic"`,
		"topic=T/s/open/a&before=0": "no message 0", "topic=T/s/open/a&limit=-1": "whole number", "filter=T": "unknown",
	} {
		u.want(400, says, "GET", "/api/bus/history?"+query, "")
	}
}

func TestHistorySaysWhenRetentionHasTakenTheRest(t *testing.T) {
	u := start(t, server.Options{Settings: map[string]string{"journal.max-bytes": "64KiB"}})
	gone := u.publish(`[{"topic":"T/s/g/a","payload":1},{"topic":"T/s/g/a","payload":2}]`)
	st.Eventually(t, "retention takes them", func() bool {
		u.publish(`{"topic":"T/s/g/filler","payload":"` + strings.Repeat("7", 16<<10) + `"}`)
		return u.history("topic=T/s/g/a").TrimmedThrough >= gone
	})
	same(t, "what is left", u.history("topic=T/s/g/a").String(), "2")
}
