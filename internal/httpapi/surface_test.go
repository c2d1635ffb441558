package httpapi_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/ordo-bus/ordo/internal/golden"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// operations returns the document's, by method and path. Another test holds them to the router.
func operations(t *testing.T) (*openapi3.T, map[string]*openapi3.Operation) {
	doc, err := document()
	st.Check(t, err)
	all := map[string]*openapi3.Operation{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			all[method+" "+path] = operation
		}
	}
	return doc, all
}

// describe is golden.Fields for a schema.
func describe(path string, ref *openapi3.SchemaRef) (lines []string) {
	s, at := ref.Value, cmp.Or(path, ".")
	if strings.HasSuffix(ref.Ref, "/Message") {
		return []string{at + " message"}
	}
	for _, part := range slices.Concat(s.AllOf, s.AnyOf, s.OneOf) {
		lines = append(lines, describe(path, part)...)
	}
	if s.Type != nil {
		lines = append(lines, at+" "+s.Type.Slice()[0])
	} else if lines == nil && s.Properties == nil {
		lines = append(lines, at+" any")
	}
	for _, value := range s.Enum {
		lines = append(lines, fmt.Sprint(at, " may be ", value))
	}
	for name, property := range s.Properties {
		lines = append(lines, describe(path+"."+name, property)...)
	}
	if s.Items != nil {
		lines = append(lines, describe(path+"[]", s.Items)...)
	}
	if values := s.AdditionalProperties.Schema; values != nil {
		lines = append(lines, describe(path+".*", values)...)
	}
	return lines
}

func describeJSON(content openapi3.Content) []string {
	if body := content["application/json"]; body != nil {
		return describe("", body.Schema)
	}
	return nil
}

func successes(operation *openapi3.Operation) map[string]*openapi3.Response {
	found := map[string]*openapi3.Response{}
	for status, answer := range operation.Responses.Map() {
		if status < "300" {
			found[status] = answer.Value
		}
	}
	return found
}

func prefixed(prefix string, lines []string) (all []string) {
	for _, line := range lines {
		all = append(all, prefix+" "+line)
	}
	return all
}

func TestRoutesAreKept(t *testing.T) {
	var lines []string
	for _, route := range new(httpapi.API).Routes() {
		lines = append(lines, route.Method+" "+route.Path+" needs "+cmp.Or(route.Role.String(), "no key"))
	}
	_, all := operations(t)
	for name, operation := range all {
		for _, p := range operation.Parameters {
			lines = append(lines, prefixed(name+" "+p.Value.In, describe(p.Value.Name, p.Value.Schema))...)
		}
		for status, answer := range successes(operation) {
			lines = append(lines, name+" answers "+status)
			for kind := range answer.Content {
				lines = append(lines, name+" answers as "+kind)
			}
			for header := range answer.Headers {
				lines = append(lines, name+" answers with the header "+header)
			}
		}
	}
	golden.Check(t, "testdata/routes.txt", lines)
}

func TestFieldsAreKept(t *testing.T) {
	doc, all := operations(t)
	var lines []string
	for _, name := range []string{"Message", "Failure"} {
		lines = append(lines, prefixed(name, describe("", doc.Components.Schemas[name]))...)
	}
	for name, operation := range all {
		if body := operation.RequestBody; body != nil {
			lines = append(lines, prefixed(name+" body", describeJSON(body.Value.Content))...)
		}
		for _, answer := range successes(operation) {
			lines = append(lines, prefixed(name+" answer", describeJSON(answer.Content))...)
		}
	}
	// What the code writes is promised apart from the document, so that neither can lose a field unseen.
	for name, answer := range httpapi.AnswerTypes {
		fields := golden.Fields(answer)
		for _, field := range prefixed(name+" answer", fields) {
			if place, free := strings.CutSuffix(field, " any"); !slices.Contains(lines, field) && (!free || !slices.Contains(lines, place+" object")) {
				t.Errorf("openapi.yaml lacks %s", field)
			}
		}
		lines = append(lines, prefixed(name+" writes", fields)...)
	}
	for name, event := range httpapi.EventTypes {
		lines = append(lines, prefixed(name+" streams", golden.Fields(event))...)
	}
	golden.Check(t, "testdata/fields.txt", lines)
}

func TestARouteThatRefusesUnknownParametersTakesThoseOfTheDocument(t *testing.T) {
	t.Parallel()
	u, strict := start(t, server.Options{}), 0
	_, all := operations(t)
	for name, operation := range all {
		method, path, _ := strings.Cut(name, " ")
		if !strings.HasPrefix(path, "/api/bus/") || path == httpapi.BackupPath {
			continue
		}
		takes := regexp.MustCompile(`"mend":"this route takes (.*?)"`).FindStringSubmatch(u.do(method, path+"?nothing", "{}").body)
		if takes == nil {
			continue
		}
		var documented []string
		for _, p := range operation.Parameters {
			if p.Value.In == "query" {
				documented = append(documented, p.Value.Name)
			}
		}
		taken := strings.Split(takes[1], ", ")
		slices.Sort(taken)
		slices.Sort(documented)
		same(t, name, strings.Join(taken, " "), cmp.Or(strings.Join(documented, " "), "none"))
		strict++
	}
	if strict < 20 {
		t.Errorf("only %d routes refuse an unknown parameter", strict)
	}
}

func TestEachCodesStatusIsKept(t *testing.T) {
	codes, err := os.ReadFile("../problem/testdata/codes.txt")
	st.Check(t, err)
	var lines []string
	for code := range strings.FieldsSeq(string(codes)) {
		lines = append(lines, fmt.Sprint(code, " ", httpapi.StatusOf(problem.Code(code))))
	}
	golden.Check(t, "testdata/statuses.txt", lines)
}

var (
	metricType  = regexp.MustCompile(`(?m)^# TYPE (ordo_\w+) (\w+)$`)
	metricLabel = regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)
)

// metrics returns the name and type of each of Ordo's metrics, and its labels.
func (u user) metrics() (lines []string) {
	text := u.want(200, "", "GET", "/metrics", "").body
	for _, metric := range metricType.FindAllStringSubmatch(text, -1) {
		lines = append(lines, metric[1]+" "+metric[2])
		series := regexp.MustCompile(`(?m)^` + metric[1] + `(_count)?\{.*`).FindString(text)
		for _, label := range metricLabel.FindAllStringSubmatch(series, -1) {
			lines = append(lines, metric[1]+" has the label "+label[1])
		}
	}
	return lines
}

func TestMetricsAreKept(t *testing.T) {
	t.Parallel()
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(collector.Close)
	node := user{t: t, address: st.StartAsGiven(t, server.Options{
		Journal:  natstest.Start(t, natstest.Options{}).URL(),
		Settings: map[string]string{"nats.replicas": "1", "cluster.takeover-after": "30s", "tracing.otlp-endpoint": collector.URL},
	}).Addr()}
	relay, err := server.StartRelay(t.Context(), server.RelayOptions{Upstream: []string{node.address}})
	st.Check(t, err)
	defer relay.Close()

	// Some metrics appear only once there is something to measure.
	node.steer(furnish(t, node.address, ""), "stop?mode=kill")
	node.stream("").expect("CACHED c 0")
	var lines []string
	late := []string{"ordo_runs_ended_total counter", "ordo_latency_seconds histogram", "ordo_subscriber_lag gauge"}
	st.Eventually(t, "there is a run that has ended, a latency and a subscriber", func() bool {
		node.set("a", 1)
		lines = node.metrics()
		return !slices.ContainsFunc(late, func(line string) bool { return !slices.Contains(lines, line) })
	})
	golden.Check(t, "testdata/metrics.txt", append(lines, user{t: t, address: relay.Addr()}.metrics()...))
}
