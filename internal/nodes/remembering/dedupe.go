// Package remembering holds the node types whose answer depends on earlier messages.
package remembering

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

type dedupe struct {
	key         *expr.Program
	window      time.Duration
	maxEntries  int
	discardPort string
}

// Dedupe is DEDUPE.
var Dedupe = node.Define("DEDUPE", node.Processor,
	"Passes the first message with each key, and discards the repeats that come while the run remembers it.",
	func(c *dedupe, f *node.Fields) {
		f.Expression(&c.key, "key", "What makes two messages the same. Null is an error.").Default("id")
		f.Int(&c.maxEntries, "maxEntries", "How many keys to remember. The oldest makes room.").Min(1).Max(1 << 22).Default(100_000)
		f.Duration(&c.window, time.Millisecond, "windowMs", "Also forget a key this long after its first message, going by timestamps.")
		f.Port(&c.discardPort, "discardPort", "The port for repeats, which are otherwise dropped.")
	},
	func(c *dedupe, s *node.Setup) node.Plan {
		if c.discardPort == node.DefaultPort {
			s.Refuse("discardPort", "give it a name of its own, such as duplicate", "%q cannot be the discardPort", c.discardPort)
		}
		return node.Plan{Ports: node.Ports(node.DefaultPort, c.discardPort), Handle: c.handle}
	},
	node.Example("Take each order once in a day", "key: payload.order\nwindowMs: 86400000", `{"order":7}`, `default {"order":7}`),
)

// handle keeps, under each key, the timestamp of its first message in milliseconds.
func (d *dedupe) handle(c node.Call) error {
	v, err := d.key.Eval(c.Scope())
	if err != nil {
		return node.WorkflowExecution.Evaluating("the key", err)
	}
	if v.IsNull() {
		return node.IllegalArgument.Errorf("the key %q came to null", d.key)
	}
	key, memory, now := shortKey(v), c.Memory(), c.Input().Envelope().Timestamp.UnixMilli()
	if d.remembers(memory, key, now) {
		if d.discardPort != "" {
			c.Forward(d.discardPort)
		}
		return nil
	}
	memory.Take(key)
	for oldest, found := memory.Oldest(); found; oldest, found = memory.Oldest() {
		if memory.Len() < d.maxEntries && d.remembers(memory, oldest, now) {
			break
		}
		memory.Take(oldest)
	}
	memory.Put(key, binary.AppendVarint(nil, now))
	c.Forward(node.DefaultPort)
	return nil
}

func (d *dedupe) remembers(memory node.Memory, key string, nowMillis int64) bool {
	value, found := memory.Get(key)
	first, _ := binary.Varint(value)
	return found && (d.window == 0 || nowMillis-first < d.window.Milliseconds())
}

// shortKey is a value as JSON, or a hash of that, so that a key costs little however long it is.
func shortKey(v expr.Value) string {
	if v.Kind() == expr.KindString {
		v = expr.String(v.Text()) // one spelling, however it was escaped
	}
	var buffer [64]byte
	text := v.AppendJSON(buffer[:0])
	if len(text) <= len(buffer) {
		return string(text)
	}
	sum := sha256.Sum256(text)
	return "#" + hex.EncodeToString(sum[:])
}
