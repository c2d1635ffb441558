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

// sectionsMemo is what a Decoder keeps of the sections before: most of a workflow's outputs have come the same way.
type sectionsMemo struct {
	lastRouteFields []byte
	lastRoute       message.Route
}

func (d *Decoder) addSections(m *message.Message, r Record) {
	if body, found := r.Section(TagEnvelope); found {
		var envelope envelopeFields
		fields, onlyRoute := readEnvelope(&envelope, body, d.lastRouteFields)
		route := d.lastRoute
		if !bytes.Equal(fields, d.lastRouteFields) {
			if route = readRoute(fields); onlyRoute {
				d.lastRouteFields, d.lastRoute = fields, route
			}
		}
		if envelope.traceParent != "" {
			*m = m.WithTraceParent(envelope.traceParent, envelope.traceState)
		}
		*m = m.WithEnvelope(envelope.Envelope).WithRoute(route)
	}
	if body, found := r.Section(TagInputs); found {
		var inputs []uint64
		for f := ReadFields(body); f.More(); {
			inputs = append(inputs, f.Uint())
		}
		*m = m.WithInputs(inputs...)
	}
}
