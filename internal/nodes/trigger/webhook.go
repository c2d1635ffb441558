package trigger

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// WebhookOptions are the options of a WEBHOOK_TRIGGER.
type WebhookOptions struct {
	Path                             string // with no slash at either end
	Secret                           *expr.Template
	SignatureHeader, SignaturePrefix string
	IdempotencyHeader                string
	Headers                          []string
}

// Webhook is WEBHOOK_TRIGGER.
var Webhook = node.Define("WEBHOOK_TRIGGER", node.Trigger,
	"Starts a run for each signed POST to /hooks/SESSION/PATH, and emits {body, headers} with the body as text. Started any other way, it emits the start payload.",
	func(c *WebhookOptions, f *node.Fields) {
		f.String(&c.Path, "path", "The end of the hook's address.").Required()
		f.Template(&c.Secret, "secret", "The key of the HMAC-SHA256 signature, as decrypted:NAME.").Required()
		f.String(&c.SignatureHeader, "signatureHeader", "The header with the signature, in hex.").Default("X-Hub-Signature-256")
		f.Text(&c.SignaturePrefix, "signaturePrefix", "What stands before the signature; it may be empty.").Default("sha256=")
		f.String(&c.IdempotencyHeader, "idempotencyHeader", "A header whose value tells a repeated delivery.")
		f.Strings(&c.Headers, "headers", "The headers to pass on, as a list or with commas between them.")
	},
	planWebhook,
	node.Example("Take orders from a shop", "path: orders\nsecret: decrypted:shop\nheaders: X-Event",
		`{"body":"{\"id\":7}","headers":{"X-Event":"paid"}}`, `default {"body":"{\"id\":7}","headers":{"X-Event":"paid"}}`),
)

var (
	pathSegment = regexp.MustCompile(`^[\w~-][\w.~-]*$`)
	headerName  = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
)

func planWebhook(c *WebhookOptions, s *node.Setup) node.Plan {
	const longestPath = 256
	c.Path = strings.Trim(c.Path, "/")
	if len(c.Path) > longestPath || slices.ContainsFunc(strings.Split(c.Path, "/"), func(part string) bool { return !pathSegment.MatchString(part) }) {
		s.Refuse("path", "use at most 256 letters, digits and - _ . ~ /", "%.80q cannot be a hook's path", c.Path)
	}
	if !c.Secret.IsLone() || !c.Secret.UsesSecret() {
		s.Refuse("secret", `write "decrypted:NAME" and set ORDO_SECRET_NAME in the environment`, "the secret must be a reference to one")
	}
	c.Headers = strings.FieldsFunc(strings.Join(c.Headers, ","), func(r rune) bool { return r == ',' || r == ' ' })
	for option, names := range map[string][]string{"headers": c.Headers, "signatureHeader": {c.SignatureHeader}, "idempotencyHeader": {c.IdempotencyHeader}} {
		for _, name := range names {
			if name != "" && !headerName.MatchString(name) {
				s.Refuse(option, "write a name such as X-Event", "%.80q cannot name a header", name)
			}
		}
	}
	return node.Plan{Start: emitStartPayload}
}

// Verify reports whether a request is signed with the secret, which it looks up
// through scope. A secret that is missing or empty verifies nothing.
func (o *WebhookOptions) Verify(scope *expr.Scope, header func(name string) string, body []byte) bool {
	secret, err := o.Secret.Text(scope)
	digits, prefixed := strings.CutPrefix(strings.TrimSpace(header(o.SignatureHeader)), o.SignaturePrefix)
	given, badDigits := hex.DecodeString(digits)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return hmac.Equal(given, mac.Sum(nil)) && prefixed && badDigits == nil && err == nil && secret != ""
}

// Payload returns the start payload for a request.
func (o *WebhookOptions) Payload(header func(name string) string, body []byte) message.Payload {
	headers := expr.Map()
	for _, name := range o.Headers {
		if value := header(name); value != "" {
			headers = headers.WithField(name, expr.String(value))
		}
	}
	return message.JSON(expr.Map(expr.Member{Key: "body", Value: expr.String(string(body))}, expr.Member{Key: "headers", Value: headers}).AppendJSON(nil))
}
