package transform

import (
	"math"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// envelopeChange is one field of MAPPER's option envelope.
type envelopeChange struct {
	name  string
	value *node.Content
	set   setField
}

// setField reports whether the text fits the field.
type setField func(e *message.Envelope, text string, nowMillis int64) bool

type envelopeChanges []envelopeChange

func (changes *envelopeChanges) declare(f *node.Fields) {
	field := func(name, help, jsonType string, set setField) {
		f.Custom(name, help, jsonType, func(v *document.Value, what string, s *node.Setup) {
			if v.Kind == document.List || v.Kind == document.Object || !isPlaceholder(v.Text) && !set(&message.Envelope{}, v.Text, 0) {
				s.Report.Refuse(v.At, "write one value that fits, or a placeholder", "%s cannot be %.80s", what, v.JSON())
			}
			*changes = append(*changes, envelopeChange{name, s.Content(v, what), set})
		})
	}
	text := func(name string, of func(*message.Envelope) *string) {
		field(name, "The message's "+name+".", "string", func(e *message.Envelope, text string, _ int64) bool {
			*of(e) = text
			return true
		})
	}
	field("priority", "A whole number, which is carried along.", "any", func(e *message.Envelope, text string, _ int64) bool {
		n, err := strconv.ParseInt(text, 10, 32)
		e.Priority = int(n)
		return err == nil
	})
	field("ttlMs", "Milliseconds, from 1, until the message expires.", "any", func(e *message.Envelope, text string, nowMillis int64) bool {
		n, err := strconv.ParseInt(text, 10, 64)
		e.Expiration = nowMillis + n
		return err == nil && n > 0 && n < math.MaxInt64/2
	})
	text("formatIndicator", func(e *message.Envelope) *string { return &e.FormatIndicator })
	text("replyTo", func(e *message.Envelope) *string { return &e.ReplyTo })
	text("correlationId", func(e *message.Envelope) *string { return &e.CorrelationID })
}

func isPlaceholder(text string) bool {
	return strings.Contains(text, "${") || strings.HasPrefix(text, "decrypted:")
}

// emit sends the input on with a new payload, and the envelope changed.
func (changes envelopeChanges) emit(c node.Call, payload message.Payload) error {
	if len(changes) == 0 {
		c.EmitPayload(node.DefaultPort, payload)
		return nil
	}
	envelope := c.Input().Envelope()
	for _, change := range changes {
		v, present, err := change.value.Eval(c.Scope())
		if err != nil {
			return err
		}
		if present && !change.set(&envelope, v.Text(), c.Now().UnixMilli()) {
			return node.IllegalArgument.Errorf("the envelope's %s cannot be %.80s", change.name, v)
		}
	}
	c.Emit(node.DefaultPort, c.Input().WithEnvelope(envelope).WithPayload(payload))
	return nil
}
