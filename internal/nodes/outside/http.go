package outside

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

const mostRedirects = 10

var methods = []string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"}

type httpNode struct {
	url, method      *expr.Template
	headers          []namedTemplate
	body             *requestBody
	timeout          timeLimit
	failureMode      failureMode
	routeByStatus    bool
	concurrency      int
	maxResponseBytes int
	into             destination

	client        *http.Client
	bodyHasSecret bool
}

func httpRequest(p *Policy) *node.Type {
	return node.Define("HTTP_REQUEST", node.Processor,
		"Sends an HTTP request for each message, and emits the answer.",
		func(n *httpNode, f *node.Fields) {
			f.Template(&n.url, "url", "Where to send it. Values are escaped for their place.").Required()
			f.Template(&n.method, "method", "GET, POST, PUT, PATCH, DELETE or HEAD.").Default("GET")
			declareNamed(f, &n.headers, "headers", "Each header with its value.", checkHeaderName)
			f.Custom("body", "Text is sent as it is, and anything else as JSON.", "any", func(v *document.Value, what string, s *node.Setup) {
				n.body = compileBody(v, what, s)
			})
			n.timeout.declare(f, "timeout", "Seconds for the whole exchange.", 30)
			n.failureMode.declare(f, "Whether a status outside 2xx, or no answer, fails the message or is emitted.")
			f.Bool(&n.routeByStatus, "routeByStatus", "Emit on success for 2xx and on failure otherwise. Needs CONTINUE.").Default(false)
			f.Int(&n.concurrency, "concurrency", "Requests under way at once. Outputs keep their order.").Min(1).Max(mostConcurrency).Default(16)
			f.Int(&n.maxResponseBytes, "maxResponseBytes", "The largest body of an answer, unpacked.").Min(1).Max(mostMaxBytes).Default(defaultMaxBytes)
			n.into.declare(f)
		},
		func(n *httpNode, s *node.Setup) node.Plan { return n.plan(p, s) },
		node.Restricted(),
	)
}

func checkHeaderName(name string) (cause, mend string) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "cannot name a header", "use letters, digits and hyphens"
	}
	return "", ""
}

func (n *httpNode) plan(p *Policy, s *node.Setup) node.Plan {
	if _, ok := parseWebURL(n.url.String()); n.url.IsConstant() && !ok {
		s.Refuse("url", webURLMend, "url is not an http or https URL")
	}
	if method := n.method.String(); n.method.IsConstant() && !slices.Contains(methods, strings.ToUpper(method)) {
		s.Refuse("method", document.Suggest(method, methods), "%.40q is not a method", method)
	}
	n.bodyHasSecret = namesSecret(s.Config.Get("body"))
	n.client = p.newWebClient(n.concurrency, n.redirect)
	return node.Plan{
		Handle: n.handle, Close: closeWebClient(n.client), Ports: n.failureMode.outcomePorts(n.routeByStatus, "routeByStatus", s),
		Blocks: true, Concurrency: n.concurrency, IdleTimeout: n.timeout.idle(),
	}
}

// redirect keeps secrets from following a request to another origin. The
// dialer judges the new host.
func (n *httpNode) redirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > mostRedirects {
		return fmt.Errorf("it was redirected more than %d times", mostRedirects)
	}
	next.Header.Del("Referer")
	elsewhere := func(r *http.Request) bool { return r.URL.Scheme != next.URL.Scheme || r.URL.Host != next.URL.Host }
	if !slices.ContainsFunc(earlier, elsewhere) {
		return nil
	}
	if n.bodyHasSecret && next.Body != nil {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Authorization")
	next.Header.Del("Cookie")
	for _, header := range n.headers {
		if header.value.UsesSecret() {
			next.Header.Del(header.name)
		}
	}
	return nil
}

// reply is an answer. Its status is 0 if none came.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (n *httpNode) handle(call node.Call) error {
	if err := n.into.check(call); err != nil {
		return err
	}
	ctx, limit, stop, err := n.timeout.start(call)
	if err != nil {
		return err
	}
	defer stop()
	request, err := n.newRequest(ctx, call)
	if err != nil {
		return err
	}
	r, failure := n.exchange(request, limit)
	if failure != nil && (!n.failureMode.continues() || isRefusal(failure) || call.Context().Err() != nil) {
		return failure
	}
	success, body := r.status/100 == 2, readBody(call, r)
	if !success && !n.failureMode.continues() {
		return node.WorkflowExecution.Errorf("%s was answered with status %d%s", describeRequest(request), r.status, saying(call, body))
	}
	answer := expr.Map(field("status", expr.Int(int64(r.status))), field("success", expr.Bool(success)),
		field("headers", firstValues(call.Scope(), r.header)), field("body", body))
	if failure != nil {
		answer = answer.WithField("error", expr.String(call.Scope().Redact(failure.Error())))
	}
	m, err := n.into.place(call, answer)
	if err == nil {
		call.Emit(outcomePort(n.routeByStatus, success), withLabel(m, "status", r.status))
	}
	return err
}

func saying(call node.Call, body expr.Value) string {
	if text := textOrJSON(body); text != "" {
		return ": " + excerpt(call, text)
	}
	return ""
}

func (n *httpNode) newRequest(ctx context.Context, call node.Call) (*http.Request, error) {
	scope := call.Scope()
	address, err := fill(n.url, scope, inURL)
	if err != nil {
		return nil, err
	}
	target, ok := parseWebURL(address)
	if !ok {
		return nil, node.IllegalArgument.Errorf("url does not come to an http or https URL; %s", webURLMend)
	}
	written, err := n.method.Text(scope)
	if err != nil {
		return nil, err
	}
	method := cmp.Or(strings.ToUpper(written), http.MethodGet)
	if !slices.Contains(methods, method) {
		return nil, node.IllegalArgument.Errorf("%s is not a method; use one of %s", excerpt(call, written), strings.Join(methods, ", "))
	}
	header, err := n.newHeader(call)
	if err != nil {
		return nil, err
	}
	body, err := n.body.render(scope, header)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), body)
	if err != nil {
		return nil, node.IllegalArgument.Errorf("url cannot be used; %s", webURLMend)
	}
	request.Header, request.Host = header, cmp.Or(header.Get("Host"), request.Host)
	return request, nil
}

func (n *httpNode) newHeader(call node.Call) (http.Header, error) {
	header, budget := http.Header{}, node.Budget(0)
	identify(header, call)
	for _, h := range n.headers {
		value, present, err := resolve(h.value, call.Scope())
		switch err = cmp.Or(err, budget.Spend(len(value), "the headers")); {
		case err != nil:
			return nil, err
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, node.IllegalArgument.Errorf("the header %s would hold a line break or control character; send such a value in the body", h.name)
		case present:
			header.Set(h.name, value)
		}
	}
	return header, nil
}

func (n *httpNode) exchange(request *http.Request, limit time.Duration) (reply, error) {
	response, err := n.client.Do(request)
	if err != nil {
		return reply{}, transportFailure(request, limit, err)
	}
	defer response.Body.Close()
	body, err := readAnswer(response, n.maxResponseBytes)
	switch {
	case errors.Is(err, errTooLong):
		return reply{}, node.PayloadTooLarge.Errorf("%s was answered with more than %d bytes; raise maxResponseBytes, or ask for less", describeRequest(request), n.maxResponseBytes)
	case err != nil:
		return reply{}, transportFailure(request, limit, err)
	}
	return reply{response.StatusCode, response.Header, body}, nil
}

// readAnswer unpacks gzip too, which net/http leaves alone once a node sets Accept-Encoding or Range.
func readAnswer(response *http.Response, most int) ([]byte, error) {
	switch {
	case response.Request.Method == http.MethodHead || response.StatusCode == http.StatusNotModified:
		return nil, nil // the headers tell of a body that is not sent
	case response.ContentLength > int64(most):
		return nil, errTooLong
	case response.StatusCode == http.StatusPartialContent || !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip"):
		return readAtMost(response.Body, most)
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	unpacked, err := gzip.NewReader(response.Body)
	if errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return readAtMost(unpacked, most)
}

var errTooLong = errors.New("too long")

func readAtMost(r io.Reader, most int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(most)+1))
	if len(data) > most {
		return nil, errTooLong
	}
	return data, err
}

// readBody gives JSON if the answer says that it is and is right, and otherwise text.
func readBody(call node.Call, r reply) expr.Value {
	if r.status == 0 {
		return expr.Null()
	}
	mediaType, parameters, _ := mime.ParseMediaType(r.header.Get("Content-Type")) // a bad one is as none
	if charset, err := htmlindex.Get(parameters["charset"]); err == nil {
		if decoded, err := charset.NewDecoder().Bytes(r.body); err == nil {
			r.body = decoded
		}
	}
	if isJSONType(mediaType) {
		if v, err := parseAnswer(call, r.body); err == nil {
			return v
		}
	}
	return expr.String(call.Scope().Redact(string(r.body)))
}

func isJSONType(mediaType string) bool {
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

func firstValues(scope *expr.Scope, header http.Header) expr.Value {
	var members []expr.Member
	for _, name := range slices.Sorted(maps.Keys(header)) {
		members = append(members, field(name, expr.String(scope.Redact(header.Get(name)))))
	}
	return expr.Map(members...)
}
