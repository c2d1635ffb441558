package outside

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

type notifyNode struct {
	url, text   *expr.Template
	timeout     time.Duration
	failureMode failureMode

	client *http.Client
}

const notifyURLCause, notifyURLMend = "url must be https, or http to localhost", "write it as https://host/path"

func notifyTerminal(p *Policy) *node.Type {
	return node.Define("NOTIFY_TERMINAL", node.Terminal,
		`Posts {"text": ...} to a chat webhook for each message, one at a time.`,
		func(n *notifyNode, f *node.Fields) {
			f.Template(&n.url, "url", "The webhook: https, or http to localhost. It may be a secret, but may not read the message.").Required()
			f.Template(&n.text, "text", "What to say. Without it, the payload's text field, or else the payload.")
			f.Duration(&n.timeout, time.Millisecond, "timeoutMs", "The longest that one post may take.").Default(10000)
			n.failureMode.declare(f, "Whether a failed post fails the message or is only logged.")
		},
		func(n *notifyNode, s *node.Setup) node.Plan {
			if n.url.UsesMessage() {
				s.Refuse("url", "write it out, or use HTTP_REQUEST", "a message may not choose where a notification goes")
			} else if n.url.IsConstant() && !isPrivateChannel(n.url.String()) {
				s.Refuse("url", notifyURLMend, notifyURLCause)
			}
			n.client = p.newWebClient(1, func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse })
			return node.Plan{Handle: n.handle, Close: closeWebClient(n.client), Blocks: true, IdleTimeout: max(n.timeout+5*time.Second, 30*time.Second)}
		},
		node.Restricted(),
	)
}

// isPrivateChannel reports whether nobody on the network could read a request to this URL.
func isPrivateChannel(text string) bool {
	u, ok := parseWebURL(text)
	if !ok {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Scheme == "https" || strings.EqualFold(u.Hostname(), "localhost") || address.IsLoopback()
}

func (n *notifyNode) handle(call node.Call) error {
	err := n.post(call)
	if err != nil && n.failureMode.continues() && call.Context().Err() == nil {
		call.Log(slog.LevelWarn, "the notification was not sent: "+err.Error())
		return nil
	}
	return err
}

func (n *notifyNode) post(call node.Call) error {
	address, err := fill(n.url, call.Scope(), inURL)
	if err != nil {
		return err
	}
	text, err := n.compose(call)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(call.Context(), n.timeout)
	defer cancel()
	body := expr.Map(field("text", expr.String(text))).AppendJSON(nil)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || !isPrivateChannel(address) {
		return node.IllegalArgument.Errorf("%s; %s", notifyURLCause, notifyURLMend)
	}
	identify(request.Header, call)
	request.Header.Set("Content-Type", "application/json")
	response, err := n.client.Do(request)
	if err != nil {
		return transportFailure(request, n.timeout, err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // only so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return node.WorkflowExecution.Errorf("%s was answered with status %d", describeRequest(request), response.StatusCode)
	}
	return nil
}

func (n *notifyNode) compose(call node.Call) (string, error) {
	if text, present, err := resolve(n.text, call.Scope()); present || err != nil {
		return text, err
	}
	if payload := call.Input().Payload(); !payload.IsJSON() {
		return payload.String(), nil
	}
	payload, err := call.Scope().Payload()
	if text, _ := payload.Field("text"); !text.IsNull() {
		payload = text
	}
	return payload.Text(), err
}
