package wire

import (
	"bytes"

	"github.com/ordo-bus/ordo/message"
)

// RouteMemo is the last route that one goroutine encoded.
type RouteMemo struct {
	route  message.Route
	fields envelopeWriter
}

func (m *RouteMemo) append(w envelopeWriter, route message.Route) envelopeWriter {
	if m == nil {
		return w.route(route)
	}
	if route != m.route {
		m.route, m.fields = route, m.fields[:0].route(route)
	}
	return append(w, m.fields...)
}

func appendSections(dst []byte, d *Draft) []byte {
	var start int
	if d.Conditional {
		dst, start = beginSized(append(dst, byte(TagCondition)))
		dst = endSized(AppendUint(dst, d.Version), start)
	}
	if d.Engine != nil {
		dst = AppendText(append(dst, byte(TagEngine)), d.Engine)
	}
	if d.Rest == nil {
		return dst
	}
	if inputs := d.Rest.Inputs(); len(inputs) > 0 {
		dst, start = beginSized(append(dst, byte(TagInputs)))
		for _, sequence := range inputs {
			dst = AppendUint(dst, sequence)
		}
		dst = endSized(dst, start)
	}
	traceParent, traceState := d.Rest.TraceParent()
	if envelope, route := d.Rest.Envelope(), d.Rest.Route(); route != (message.Route{}) || !envelope.IsZero() {
		dst, start = beginSized(append(dst, byte(TagEnvelope)))
		w := envelopeWriter(dst).envelope(&envelope).text(fieldTraceParent, traceParent).text(fieldTraceState, traceState)
		dst = endSized(d.Routes.append(w, route), start)
	}
	return dst
}

// sectionsMemo is what a Decoder keeps of the sections before: most of a workflow's outputs have come the same few ways.
type sectionsMemo struct {
	// The last sections that came to nothing but an identity and a route, cut around the identity.
	before, after []byte
	route         message.Route

	routes map[string]message.Route // by their encoding
}

func (memo *sectionsMemo) routeOf(value []byte) message.Route {
	const mostKept, longestKept = 64, 4 << 10
	route, known := memo.routes[string(value)]
	if known || len(value) == 0 {
		return route
	}
	if memo.routes == nil || len(memo.routes) == mostKept {
		memo.routes = map[string]message.Route{}
	}
	value = bytes.Clone(value)
	if route = readRoute(value); len(value) <= longestKept {
		memo.routes[view(value)] = route
	}
	return route
}

// readUsual decodes sections that have no inputs, and an envelope of only an identity and a route.
func (memo *sectionsMemo) readUsual(parts *Parts, sections []byte) (usual bool) {
	at := len(memo.before)
	if at == 0 || len(sections) != at+identitySize+len(memo.after) ||
		!bytes.Equal(sections[:at], memo.before) || !bytes.Equal(sections[at+identitySize:], memo.after) {
		var route []byte
		if at, route = usualLayout(sections); at == 0 {
			return false
		}
		memo.before, memo.after = append(memo.before[:0], sections[:at]...), append(memo.after[:0], sections[at+identitySize:]...)
		memo.route = memo.routeOf(route)
	}
	parts.packed, parts.route = (*Identity)(sections[at:]), memo.route
	return true
}

// usualLayout returns where the identity lies in such sections, or 0 in any others.
func usualLayout(sections []byte) (identityAt int, route []byte) {
	const longest = 4 << 10
	for f := ReadFields(sections); f.More() && len(sections) <= longest; {
		tag, body := Tag(f.Uint()), f.Bytes()
		if tag == TagEngine {
			continue
		}
		if tag != TagEnvelope || f.More() || len(body) < 2+identitySize || body[0] != fieldIdentity || body[1] != identitySize {
			break
		}
		rest := ReadFields(body[2+identitySize:])
		if field, route := rest.Uint(), rest.Bytes(); field == fieldRoute && !rest.More() {
			return len(sections) - len(body) + 2, route
		}
	}
	return 0, nil
}

func (d *Decoder) addSections(m *message.Message, r Record) {
	if !d.readUsual(PartsOf(m), r.sections()) {
		d.addAnySections(m, r)
	}
}

func (d *Decoder) addAnySections(m *message.Message, r Record) {
	if body, found := r.Section(TagEnvelope); found {
		var envelope envelopeFields
		if readEnvelope(&envelope, body); envelope.traceParent != "" {
			*m = m.WithTraceParent(envelope.traceParent, envelope.traceState)
		}
		*m = m.WithEnvelope(envelope.Envelope).WithRoute(d.routeOf(envelope.route))
	}
	if body, found := r.Section(TagInputs); found {
		var inputs []uint64
		for f := ReadFields(body); f.More(); {
			inputs = append(inputs, f.Uint())
		}
		*m = m.WithInputs(inputs...)
	}
}
