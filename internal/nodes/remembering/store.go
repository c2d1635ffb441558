package remembering

import (
	"strconv"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

// Limits on one entry. With maxEntries they bound a namespace.
const (
	longestKey   = 1024
	largestValue = 1 << 20
)

type keyValue struct {
	op, namespace string
	key           *node.Content
	maxEntries    int
	into          node.Into
}

// KeyValue is KV_STORE.
var KeyValue = node.Define("KV_STORE", node.Processor,
	"Reads or changes a map that the runs of a session share, and emits {key, value}.",
	func(c *keyValue, f *node.Fields) {
		f.Enum(&c.op, "op", "get gives the value or null; put stores the payload's value; incr adds it, or 1; delete gives the old value.",
			"get", "put", "incr", "delete").Required()
		f.Custom("key", "The key, with placeholders. By default, the payload's key.", "string",
			func(v *document.Value, what string, s *node.Setup) { c.key = s.Content(v, what) })
		f.String(&c.namespace, "namespace", "Which map.").Default("default")
		f.Int(&c.maxEntries, "maxEntries", "A new key fails once the map has this many.").Min(1).Default(10_000)
		c.into.Declare(f)
	},
	func(c *keyValue, _ *node.Setup) node.Plan { return node.Plan{Handle: c.handle} },
	node.Example("Store a value", `op: put`, `{"key":"limit","value":[1,2]}`, `default {"key":"limit","value":[1,2]}`),
	node.Example("Count by customer", "op: incr\nkey: orders-${payload.customer}\ninto: seen", `{"customer":"ada"}`,
		`default {"customer":"ada","seen":{"key":"orders-ada","value":1}}`),
)

func (k *keyValue) handle(c node.Call) error {
	store, ok := c.Run().Host.(node.Store)
	if !ok {
		return node.IllegalState.Errorf("the host of this run has no store for KV_STORE")
	}
	payload, err := node.InputValue(c)
	if err != nil {
		return err
	}
	key, err := k.keyOf(c, payload)
	if err != nil {
		return err
	}
	var answer []byte
	if k.op == "get" {
		answer = store.Stored(k.namespace, key)
	} else if answer, err = k.update(store, key, payload); err != nil {
		return err
	}
	return k.into.Emit(c, node.DefaultPort, expr.Map(
		expr.Member{Key: "key", Value: expr.String(key)}, expr.Member{Key: "value", Value: expr.FromJSON(answer)}))
}

func (k *keyValue) keyOf(c node.Call, payload expr.Value) (key string, err error) {
	v, _ := payload.Field("key")
	if k.key != nil {
		if v, _, err = k.key.Eval(c.Scope()); err != nil {
			return "", err
		}
	}
	switch key = v.Text(); {
	case v.IsNull() || key == "":
		return "", node.IllegalArgument.Errorf("there is no key: set the option \"key\", or give the payload one")
	case len(key) > longestKey:
		return "", node.IllegalArgument.Errorf("the key has %d bytes, and the limit is %d", len(key), longestKey)
	}
	return key, nil
}

// update returns the value to emit.
func (k *keyValue) update(store node.Store, key string, payload expr.Value) (answer []byte, err error) {
	given, _ := payload.Field("value")
	err = store.Update(k.namespace, key, func(old []byte, keys int) (_ []byte, err error) {
		switch {
		case k.op == "delete":
			answer = old
			return nil, nil
		case old == nil && keys >= k.maxEntries:
			return nil, node.IllegalState.Errorf("the namespace %q already has its maxEntries of %d", k.namespace, k.maxEntries)
		case k.op == "incr":
			answer, err = increased(old, given)
			return answer, err
		case given.IsNull():
			return nil, node.IllegalArgument.Errorf("put needs a payload with a \"value\"")
		}
		if answer = given.AppendJSON(nil); len(answer) > largestValue {
			return nil, node.IllegalArgument.Errorf("the value has %d bytes, and the limit is %d", len(answer), largestValue)
		}
		return answer, nil
	})
	return answer, err
}

func increased(old []byte, by expr.Value) ([]byte, error) {
	step, whole := by.Int()
	if by.IsNull() {
		step = 1
	} else if !whole {
		return nil, node.IllegalArgument.Errorf("incr adds a whole number, not %.80s", by)
	}
	n, whole := expr.FromJSON(old).Int()
	if old != nil && !whole {
		return nil, node.IllegalArgument.Errorf("incr needs a whole number in the store, not %.80s", old)
	}
	if (n+step < n) != (step < 0) {
		return nil, node.IllegalArgument.Errorf("%d + %d does not fit 64 bits", n, step)
	}
	return strconv.AppendInt(nil, n+step, 10), nil
}
