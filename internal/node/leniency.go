package node

import (
	"github.com/ordo-bus/ordo/internal/document"
)

// Port declares the name of a port.
func (f *Fields) Port(into *string, name, help string) *Option {
	return f.Custom(name, help, "string", func(v *document.Value, what string, s *Setup) { *into = s.Port(v, what) })
}

// Port reads the name of a port, or reports why not and returns "".
func (s *Setup) Port(v *document.Value, what string) string {
	name, _ := readText(v, what, s)
	if name == EveryPort {
		s.Report.Refuse(v.At, "give the port a name", "%s cannot be %q, which on an edge means every port", what, name)
		return ""
	}
	return name
}

// Ports lists port names once each, leaving out empty ones.
func Ports(names ...string) []string {
	ports, seen := []string{}, map[string]bool{"": true}
	for _, name := range names {
		if !seen[name] {
			ports, seen[name] = append(ports, name), true
		}
	}
	return ports
}

// Leniency is the options strictMode and errorPort, with which a node deals
// with a failure before the engine's policy sees it.
type Leniency struct {
	Strict    bool
	ErrorPort string
}

// Declare declares both options. otherwise says what a lenient node does.
func (l *Leniency) Declare(f *Fields, otherwise string) {
	f.Bool(&l.Strict, "strictMode", "Fail a message that cannot be handled, rather than "+otherwise+".").Default(true)
	f.Port(&l.ErrorPort, "errorPort", "The port for such a message, with failureReason and exceptionDetail set. It overrides strictMode.")
}

// Lenient reports whether a failure is passed over in silence.
func (l *Leniency) Lenient() bool { return !l.Strict && l.ErrorPort == "" }

// Failed sends the input to the error port if there is one. Otherwise it
// returns err if the node is strict, and drops the input if not.
func (l *Leniency) Failed(c Call, reason string, err error) error {
	switch {
	case l.ErrorPort != "":
		envelope := c.Input().Envelope()
		envelope.FailureReason, envelope.ExceptionDetail = reason, c.Scope().Redact(Detail(err))
		c.Emit(l.ErrorPort, c.Input().WithEnvelope(envelope))
	case l.Strict:
		return err
	}
	return nil
}
