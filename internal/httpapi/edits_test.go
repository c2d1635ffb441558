package httpapi_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

type offered struct {
	ID, Requester     string
	Current, Proposed json.RawMessage
}

func (u user) takeEdits(application string) events {
	a, body := u.open("GET", "/api/bus/edits?application="+application, "")
	same(u.t, "status", a.status, 200)
	return events{body, u.t, bufio.NewReader(body)}
}

func TestAPublisherAnswersEditsOverHTTP(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	asOwner := []string{"Ordo-Application", "risk"}
	u.publish(`{"topic":"L/s/g/a","payload":{"note":"<b>","max":1},"header":{"editable":true},"serverEdits":false}`, asOwner...)
	ask := func(id string, most int64) <-chan answer {
		answered := make(chan answer, 1)
		go func() {
			answered <- u.do("POST", "/api/bus/edit", fmt.Sprintf(`{"id":%q,"topic":"L/s/g/a","patch":{"max":%d},"timeoutMs":60000}`, id, most))
		}()
		return answered
	}

	asked, first := ask("one", 9007199254740993), u.takeEdits("risk")
	first.expect("edit")
	st.Check(t, first.Close())
	second := u.takeEdits("risk")
	offer := decode[offered](t, string(second.expect("edit").Data))
	same(t, "offer", fmt.Sprintf("%s", offer), `{one http {"note":"<b>","max":1} {"note":"<b>","max":9007199254740993}}`)
	accept := fmt.Sprintf(`{"id":"one","accept":true,"payload":%s}`, offer.Proposed)
	u.want(404, "no edit", "POST", "/api/bus/edits/answer", accept)
	u.want(400, "accepts with a payload", "POST", "/api/bus/edits/answer", `{"id":"one","accept":true}`, asOwner...)
	u.want(400, "accepts with a payload", "POST", "/api/bus/edits/answer", `{"id":"one"}`, asOwner...)
	accepted := u.want(200, "sequenceNumber", "POST", "/api/bus/edits/answer", accept, asOwner...).body
	same(t, "the asker's answer", (<-asked).body, accepted)
	same(t, "a repeated question", (<-ask("one", 9007199254740993)).body, accepted)
	u.want(200, accepted, "POST", "/api/bus/edits/answer", accept, asOwner...)

	asked = ask("two", 7)
	second.expect("edit")
	u.want(200, "{}", "POST", "/api/bus/edits/answer", `{"id":"two","accept":false,"reason":"too low"}`, asOwner...)
	same(t, "rejected", (<-asked).status, 422)
	st.Equal(t, "log", st.Payloads(u.list("/api/bus/log").Messages), []string{`{"note":"<b>","max":1}`, string(offer.Proposed)})
	u.want(403, "another site", "GET", "/api/bus/edits?application=risk", "", "Sec-Fetch-Site", "cross-site")
}

func TestAnOpenEditIsInDoubtWhenItsAskersKeyIsRevoked(t *testing.T) {
	t.Parallel()
	admin := start(t, server.Options{}).withKey(`{"name":"a"}`)
	asker := admin.withKey(`{"name":"asker","role":"OPERATOR"}`)
	admin.publish(`{"topic":"L/s/g/a","payload":{"max":1},"header":{"editable":true},"serverEdits":false}`)
	asked := make(chan answer, 1)
	go func() {
		asked <- asker.do("POST", "/api/bus/edit", `{"id":"one","topic":"L/s/g/a","patch":{"max":2},"timeoutMs":60000}`)
	}()
	admin.takeEdits("a").expect("edit")
	admin.want(200, "", "DELETE", "/api/bus/keys/asker", "")
	same(t, "the asker's answer", decode[httpapi.Failure](t, (<-asked).body).Problems[0].Code, problem.OutcomeUnknown)
	admin.want(200, "sequenceNumber", "POST", "/api/bus/edits/answer", `{"id":"one","accept":true,"payload":{"max":2}}`)
}
