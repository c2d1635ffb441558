package httpapi_test

import (
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/httpapi"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

const failingWorkflow = `
workflowId: w
nodes:
- {nodeId: in, type: BUS_TRIGGER, config: {topic: In}}
- {nodeId: map, type: MAPPER, config: {mapping: {n: 1 / payload}, engine: {onError: ROUTE}}}
- {nodeId: out, type: BUS_TERMINAL, config: {topic: Out/a/b/c}}
edges: [{source: in, target: map}, {source: map, target: out}]`

func TestDeadLettersAreReachedOnlyByKeysThatCouldSeeTheirData(t *testing.T) {
	admin := start(t, server.Options{}).withKey(`{"name":"admin"}`)
	admin.want(200, "CREATED", "POST", httpapi.ApplyPath, failingWorkflow)
	admin.publish(`{"topic":"In/a/b/c","payload":0}`)
	hasLetter := func() bool { return strings.Contains(admin.do("GET", httpapi.DeadPath, "").body, `"nodeId":"map"`) }
	st.Eventually(t, "there is a letter", hasLetter)

	byTopic := admin.withKey(`{"name":"topics","role":"OPERATOR","subscribe":["Out"],"publish":["In"]}`)
	elsewhere := admin.withKey(`{"name":"other","role":"OPERATOR","sessions":["desk"]}`)
	for path, method := range map[string]string{httpapi.DeadPath: "GET", httpapi.RedrivePath: "POST", httpapi.DropPath: "POST", httpapi.SkipPath: "POST"} {
		byTopic.want(403, "", method, path+"?sessionId=default&workflowId=w", "")
		elsewhere.want(403, "", method, path+"?sessionId=default&workflowId=w", "")
		elsewhere.want(403, "", method, path, "")
	}
	elsewhere.want(200, `"letters":[]`, "GET", httpapi.DeadPath+"?sessionId=desk", "")

	own := admin.withKey(`{"name":"own","role":"OPERATOR","sessions":["default"]}`)
	own.want(400, "empty", "POST", httpapi.DropPath+"?sessionId=default&id=", "")
	own.want(409, "has not stopped", "POST", httpapi.SkipPath+"?sessionId=default&workflowId=w", "")
	own.want(200, `{"count":1}`, "POST", httpapi.RedrivePath+"?sessionId=default", "")
	st.Eventually(t, "it is a letter again", hasLetter)
	own.want(200, `{"count":1}`, "POST", httpapi.DropPath+"?sessionId=default", "")
	own.want(200, `"letters":[]`, "GET", httpapi.DeadPath+"?sessionId=default", "")
}
