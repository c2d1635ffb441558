package flow

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// Type is a node type of the program's own, made by [Define]. Any number of workflows may share one.
type Type struct{ declared *node.Type }

// Node declares a node type whose options are the exported fields of the struct C.
//
// A field's json tag names its option, and the tag flow:"required" refuses a
// node that lacks it. Values are decoded by encoding/json, and as there, the fields
// of a struct embedded by value count as C's own. An unknown option or a wrong
// value is a problem with its line and column, as for a built-in type.
// The engine does the rest: identity, history, retries, time-outs, dead letters.
type Node[C any] struct {
	_ [0]func()

	// Name is what files write as a node's type.
	Name string
	// Handle takes one message. It runs on a goroutine of its own and may wait,
	// but must return soon after ctx ends. An error or a panic fails the message.
	// It must not change config. A node that finishes no message for 30 s fails,
	// unless the file gives it a longer timeoutSeconds.
	Handle func(ctx context.Context, config *C, call *Call) error

	// Defaults has the values of the options that a node leaves out.
	Defaults C
	// Check, if set, is called for each node as its file is loaded. It may refuse
	// the options, or fill unexported fields from them.
	Check func(config *C) error
	// Ports are those that it emits on. Nil is "default".
	Ports []string
	// Terminal makes it end messages: it has no ports, and its inputs are results.
	Terminal bool
	// Concurrency is how many messages one node of one run handles at once. Zero
	// is 1. Outputs keep the order of their inputs.
	Concurrency int
}

// Define makes a type, for Options.Types. It panics if n has no Name or no
// Handle, if C is not a struct, or if a field has a flow tag other than "required".
func Define[C any](n Node[C]) *Type {
	if n.Name == "" || n.Handle == nil || reflect.TypeFor[C]().Kind() != reflect.Struct {
		panic("flow.Define: a Node needs a Name, a Handle and a struct for its options")
	}
	n.declare(new(C), new(node.Fields)) // so that a wrong tag panics now
	category := node.Processor
	if n.Ports = slices.Clone(n.Ports); n.Terminal {
		category, n.Ports = node.Terminal, nil
	} else if len(n.Ports) == 0 {
		n.Ports = []string{node.DefaultPort}
	}
	return &Type{node.Define(n.Name, category, "", n.declare, n.plan)}
}

func (n *Node[C]) declare(config *C, f *node.Fields) {
	*config = n.Defaults
	// Level by level, since a field hides those of its name that are embedded deeper.
	for structs := []reflect.Value{reflect.ValueOf(config).Elem()}; len(structs) > 0; {
		structs = append(structs[1:], declareFields(structs[0], f)...)
	}
}

func declareFields(options reflect.Value, f *node.Fields) (embedded []reflect.Value) {
	for field, value := range options.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		tag := field.Tag.Get("flow")
		if tag != "" && tag != "required" {
			panic(fmt.Sprintf("flow.Define: the field %s has the unknown flow tag %q", field.Name, tag))
		}
		if field.Anonymous && name == "" && value.Kind() == reflect.Struct {
			embedded = append(embedded, value)
			continue
		}
		if !field.IsExported() || name == "-" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		if slices.ContainsFunc(f.Options(), func(o *node.Option) bool { return o.Name == name }) {
			continue
		}
		option := f.Custom(name, "a "+field.Type.String(), "any", func(v *document.Value, what string, s *node.Setup) {
			value.SetZero() // or a map of the defaults would be written to
			decoder := json.NewDecoder(bytes.NewReader(v.JSON()))
			decoder.UseNumber()
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(value.Addr().Interface()); err != nil {
				mend := strings.TrimPrefix(err.Error(), "json: ")
				if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
					mend = strings.TrimSpace(wrong.Field + " must fit a Go " + wrong.Type.String())
				}
				s.Report.Refuse(v.At, mend, "%s cannot be %.80s", what, v.JSON())
			}
		})
		option.IsRequired = tag == "required"
	}
	return embedded
}

func (n *Node[C]) plan(config *C, s *node.Setup) node.Plan {
	if n.Check != nil {
		if err := n.Check(config); err != nil {
			s.Refuse("", "", "%v", err)
		}
	}
	return node.Plan{Ports: n.Ports, Blocks: true, Concurrency: n.Concurrency, Handle: func(inner node.Call) error {
		call := &Call{inner: inner, ports: n.Ports}
		if err := n.Handle(inner.Context(), config, call); err != nil {
			return err
		}
		return call.err
	}}
}

// Call is one message in a node's hands. It is valid until Handle returns, and
// for one goroutine at a time.
type Call struct {
	inner node.Call
	ports []string
	err   error
}

// Input returns the message to handle.
func (c *Call) Input() message.Message { return c.inner.Input() }

// Emit sends a message through a port, such as "default". Make it from the
// input, as with WithPayload, to keep the input's labels. A port that was not
// declared, or JSON that is not valid, fails the input. Handle may emit any number
// of messages; with none, the input is dropped.
func (c *Call) Emit(port string, m message.Message) {
	switch payload, err := m.Payload().Checked(); {
	case c.err != nil:
	case err != nil:
		c.err = node.IllegalArgument.Errorf("the output is not JSON: %w", err)
	case !slices.Contains(c.ports, port):
		c.err = node.IllegalArgument.Errorf("the type has no port %q; list it in Node.Ports", port)
	default:
		c.inner.Emit(port, m.WithPayload(payload))
	}
}

// IdempotencyKey is the same on each attempt at the input, and differs for
// every other message, node, run and arm of a fan-out.
func (c *Call) IdempotencyKey() string {
	return fmt.Sprint(node.NewSeed(c.inner.Provenance().Seed.String(), c.inner.Scope().Run.NodeID))
}
