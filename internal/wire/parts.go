package wire

import (
	"unsafe"

	"github.com/ordo-bus/ordo/message"
)

// Parts is a message.Message seen from inside, and a test holds the two to one
// layout. Each of a Message's methods copies all of it, which costs more than
// encoding or decoding it.
type Parts struct {
	Header  message.Header
	Payload message.Payload
	route   message.Route
	extras  unsafe.Pointer
	packed  *Identity
}

// PartsOf returns the parts of a message. Only one that nobody else has yet may be changed.
func PartsOf(m *message.Message) *Parts { return (*Parts)(unsafe.Pointer(m)) }

// Plain is [message.Message.Plain].
func (p *Parts) Plain() bool { return p.extras == nil && p.packed == nil && p.route == message.Route{} }
