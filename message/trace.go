package message

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
)

// Because returns the message as one that follows from cause, and that was also
// made from any inputs. It replaces the cause, the inputs and the trace.
//
// A received cause with no traceId stands for a trace of its own, so all that
// follows from it shares one W3C trace id, whichever client publishes it. A
// message that was not received from a bus has no sequence number to be named by:
// as a cause it gives only its trace, and as an input nothing.
func (m Message) Because(cause Message, inputs ...Message) Message {
	m.header.CauseSequenceNumber = cause.header.SequenceNumber
	envelope, from := m.Envelope(), *m.links()
	if trace := cause.traceToJoin(); trace != "" {
		envelope.TraceID, from = trace, *cause.links()
	}
	from.inputs = nil
	for i := range inputs {
		if n := inputs[i].header.SequenceNumber; n != 0 && n != cause.header.SequenceNumber {
			from.inputs = append(from.inputs, n)
		}
	}
	slices.Sort(from.inputs)
	from.inputs = slices.Compact(from.inputs)
	return m.withExtras(&envelope, from.shared())
}

func (m *Message) traceToJoin() string {
	if id := m.Envelope().TraceID; id != "" || m.header.SequenceNumber == 0 {
		return id
	}
	// The time tells it from the message with this number on another bus.
	var name [16]byte
	binary.BigEndian.PutUint64(name[:], m.header.SequenceNumber)
	binary.BigEndian.PutUint64(name[8:], uint64(m.header.SequencerNanoTime))
	sum := sha256.Sum256(name[:])
	return hex.EncodeToString(sum[:16])
}

// TraceParent returns the values of the W3C Trace Context headers that name the
// span which the message came from. They are valid, or else empty.
func (m Message) TraceParent() (traceparent, tracestate string) {
	l := m.links()
	return l.traceparent, l.tracestate
}

// WithTraceParent puts the message under a span, and in that span's trace: it
// sets traceId too. An invalid traceparent changes nothing, and an invalid
// tracestate is left out. One over 512 bytes loses whole entries.
func (m Message) WithTraceParent(traceparent, tracestate string) Message {
	if traceparent = readTraceParent(traceparent); traceparent == "" {
		return m
	}
	envelope, l := m.Envelope(), *m.links()
	if tracestate != l.tracestate {
		l.tracestate = readTraceState(tracestate)
	}
	envelope.TraceID, l.traceparent = traceparent[atTraceID:atSpanID-1], traceparent
	return m.withExtras(&envelope, &l)
}

// Where the fields of a traceparent begin. A dash stands before each.
const atTraceID, atSpanID, atFlags, traceParentLength = 3, 36, 53, 55

// readTraceParent returns the header as version 00 writes it, or "" if it is invalid.
func readTraceParent(text string) string {
	const digits = "0123456789abcdef"
	if text = strings.Trim(text, " \t"); len(text) < traceParentLength {
		return ""
	}
	for i, c := range []byte(text[:traceParentLength]) {
		isDigit := '0' <= c && c <= '9' || 'a' <= c && c <= 'f'
		if dash := i == atTraceID-1 || i == atSpanID-1 || i == atFlags-1; dash && c != '-' || !dash && !isDigit {
			return ""
		}
	}
	version, ids, flags, more := text[:2], text[2:atFlags], text[atFlags:traceParentLength], text[traceParentLength:]
	isZero := func(id string) bool { return strings.TrimLeft(id, "0") == "" }
	switch {
	case version == "ff", more != "" && (version == "00" || more[0] != '-'), isZero(text[atTraceID : atSpanID-1]), isZero(text[atSpanID : atFlags-1]):
		return ""
	case version == "00" && flags <= "03":
		return text
	}
	// Of the flags only "sampled" and "random" are defined, and no other may be sent on.
	return "00" + ids + "0" + string(digits[strings.IndexByte(digits, flags[1])&3])
}

// readTraceState returns the header without its spaces and within the limit, or "" if it is invalid.
func readTraceState(text string) string {
	const mostEntries, mostBytes, longEntry = 32, 512, 128
	var entries []string
	size := -len(",")
	for entry := range strings.SplitSeq(text, ",") {
		if entry = strings.Trim(entry, " \t"); entry == "" {
			continue
		}
		key, value, _ := strings.Cut(entry, "=")
		repeats := func(earlier string) bool { return strings.HasPrefix(earlier, entry[:len(key)+1]) }
		if len(entries) == mostEntries || !validStateEntry(key, value) || slices.ContainsFunc(entries, repeats) {
			return ""
		}
		entries, size = append(entries, entry), size+len(",")+len(entry)
	}
	for size > mostBytes {
		i := slices.IndexFunc(entries, func(entry string) bool { return len(entry) > longEntry })
		if i < 0 {
			i = len(entries) - 1
		}
		size -= len(",") + len(entries[i])
		entries = slices.Delete(entries, i, i+1)
	}
	return strings.Join(entries, ",")
}

func validStateEntry(key, value string) bool {
	const longest, alphanumeric = 256, "abcdefghijklmnopqrstuvwxyz0123456789"
	return key != "" && len(key) <= longest && strings.IndexByte(alphanumeric, key[0]) >= 0 && strings.Trim(key, alphanumeric+"_-*/@") == "" &&
		value != "" && len(value) <= longest && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' || r == '=' })
}
