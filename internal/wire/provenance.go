package wire

import (
	"encoding/hex"
	"iter"
	"slices"

	"github.com/ordo-bus/ordo/message"
)

// Provenance is the section that only Ordo's engine writes, on a workflow's output.
type Provenance struct {
	Hops       int // workflows in a row that led to it, this one included
	Attempts   int // the most that any one node needed
	Version    int
	Definition uint64 // the sequence number of the ordo.workflow message
	SessionID  string
	TerminalID string
	// Trail lists the triggers that led to it. Its last step lacks a number, which is the record's cause.
	Trail string
	// Nodes is how many of the history's last nodes are this workflow's; 0 is all.
	Nodes int
	// Lookups are those of the record's inputs, or its cause, that a BUS_LOOKUP read.
	Lookups []uint64
	// ExecutionID names the run, if no bus message started it.
	ExecutionID string
}

// Append appends the section's body.
func (p *Provenance) Append(dst []byte) []byte {
	for _, n := range [...]uint64{uint64(p.Hops), uint64(p.Attempts), uint64(p.Version), p.Definition} {
		dst = AppendUint(dst, n)
	}
	dst = AppendText(AppendText(AppendText(dst, p.SessionID), p.TerminalID), p.Trail)
	if dst = AppendUint(dst, uint64(p.Nodes)); len(p.Lookups) == 0 && p.ExecutionID == "" {
		return dst
	}
	dst, start := beginSized(dst)
	for _, sequence := range p.Lookups {
		dst = AppendUint(dst, sequence)
	}
	return AppendText(endSized(dst, start), p.ExecutionID)
}

// Provenance returns what the engine wrote on the record, but for the trail. It is not found on any other publisher's.
func (r Record) Provenance() (p Provenance, found bool) {
	body, found := r.Section(TagEngine)
	f := ReadFields(body)
	p.Hops, p.Attempts, p.Version, p.Definition = int(f.Uint()), int(f.Uint()), int(f.Uint()), f.Uint()
	p.SessionID, p.TerminalID, _, p.Nodes = f.Text(), f.Text(), f.Bytes(), int(f.Uint())
	for lookups := ReadFields(f.Bytes()); lookups.More(); {
		p.Lookups = append(p.Lookups, lookups.Uint())
	}
	p.ExecutionID = f.Text()
	return p, found
}

// Ancestry returns how many workflows in a row led to the record, and appends its whole trail.
func (r Record) Ancestry(dst []byte) (hops int, trail []byte) {
	body, found := r.Section(TagEngine)
	if !found {
		return 0, dst
	}
	f := ReadFields(body)
	hops = int(f.Uint())
	_, _, _, _, _ = f.Uint(), f.Uint(), f.Uint(), f.Bytes(), f.Bytes()
	if steps := f.Bytes(); len(steps) > 0 {
		dst = AppendUint(append(dst, steps...), r.Cause())
	}
	return hops, dst
}

// Inputs yields the sequence numbers that the publisher used beside the cause.
func (r Record) Inputs() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		body, _ := r.Section(TagInputs)
		for f := ReadFields(body); f.More() && yield(f.Uint()); {
		}
	}
}

// TraceID returns the envelope's, perhaps in the record's own bytes.
func (r Record) TraceID() []byte {
	body, _ := r.Section(TagEnvelope)
	if identity, _ := find(body, fieldIdentity); len(identity) == identitySize {
		return hex.AppendEncode(nil, identity[atTrace:atTimestamp])
	}
	text, _ := find(body, fieldTraceID)
	return text
}

// PackedTraceID returns the 16 bytes of a traceId that is packed and is a valid W3C trace id, or else nil.
func (r Record) PackedTraceID() []byte {
	body, _ := r.Section(TagEnvelope)
	identity, _ := find(body, fieldIdentity)
	if len(identity) != identitySize || le.Uint64(identity[atTrace:])|le.Uint64(identity[atTrace+8:]) == 0 {
		return nil
	}
	return identity[atTrace:atTimestamp]
}

// Route returns the envelope's.
func (r Record) Route() message.Route {
	body, _ := r.Section(TagEnvelope)
	value, _ := find(body, fieldRoute)
	return readRoute(slices.Clone(value))
}
