package outside

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/expr/jsonwalk"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// destination is the option into, for nodes that also label their output.
type destination node.Into

func (d *destination) declare(f *node.Fields) { (*node.Into)(d).Declare(f) }

// check fails a message that could not take an answer, before anything is done for it.
func (d destination) check(call node.Call) error {
	if d == "" {
		return nil
	}
	if _, err := call.Scope().Payload(); err != nil {
		return node.IllegalArgument.Errorf("into needs a JSON payload: %w", err)
	}
	return nil
}

// place returns the input with the answer in it.
func (d destination) place(call node.Call, answer expr.Value) (message.Message, error) {
	if d != "" {
		rest, _ := call.Scope().Payload() // check has passed
		if !rest.IsNull() && rest.Kind() != expr.KindMap {
			rest = expr.Map(field("value", rest))
		}
		answer = rest.With(string(d), answer)
	}
	payload, err := node.PayloadOf(answer)
	return call.Input().WithPayload(payload), err
}

func field(key string, value expr.Value) expr.Member { return expr.Member{Key: key, Value: value} }

func withLabel(m message.Message, key string, n int) message.Message {
	labels, _ := m.Metadata().WithJSON(key, []byte(strconv.Itoa(n))) // a number is valid JSON
	return m.WithMetadata(labels)
}

// payloadText returns a text payload as it is, plain bytes too, and any other as JSON.
func payloadText(call node.Call) (string, error) {
	if payload := call.Input().Payload(); !payload.IsJSON() {
		return payload.String(), nil
	}
	v, err := call.Scope().Payload()
	return textOrJSON(v), err
}

func textOrJSON(v expr.Value) string {
	if v.Kind() == expr.KindString {
		return v.Text()
	}
	return v.String()
}

// idempotencyKey is the same whenever one message comes to one node by one route.
func idempotencyKey(call node.Call) node.Seed {
	run := call.Scope().Run
	return node.NewSeed(call.Provenance().Seed.String(), run.SessionID, run.WorkflowID, run.NodeID)
}

const longestExcerpt = 300

// excerpt makes outside text fit for an error.
func excerpt(call node.Call, text string) string {
	if text = strings.TrimSpace(call.Scope().Redact(text)); len(text) > longestExcerpt {
		text = strings.ToValidUTF8(text[:longestExcerpt], "") + "..."
	}
	return strconv.Quote(text)
}

// maskJSON masks secrets in compact JSON, however they are escaped, and leaves it valid.
func maskJSON(scope *expr.Scope, compact []byte) []byte {
	text := string(compact)
	if !strings.Contains(text, `\`) && scope.Redact(text) == text {
		return compact
	}
	masked := make([]byte, 0, len(compact))
	for i := 0; i < len(text); {
		if strings.IndexByte("{}[],:", text[i]) >= 0 {
			masked = append(masked, text[i])
			i++
			continue
		}
		token := text[i:jsonwalk.ValueEnd(text, i)]
		i += len(token)
		plain := token
		if token[0] == '"' {
			plain = jsonwalk.Unquote(token)
		}
		if hidden := scope.Redact(plain); hidden != plain {
			masked = expr.AppendJSONString(masked, hidden)
		} else {
			masked = append(masked, token...)
		}
	}
	return masked
}

// parseAnswer reads JSON that came from outside, which may repeat a secret that it was sent.
func parseAnswer(call node.Call, text []byte) (expr.Value, error) {
	payload, err := message.ParseJSON(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return expr.Null(), err
	}
	return expr.FromJSON(maskJSON(call.Scope(), payload.Bytes())), nil
}
