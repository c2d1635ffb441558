package compat

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/textproto"
	"strings"
)

// This file reads the protocol as docs/formats.md has it. It does not use package wire, which would change along with
// the client and the server that it is to judge.

// The kinds of frame that are treated apart. A handshake is kept as a frame of kind 0.
const (
	kindHandshake, kindClose, kindSubscribe, kindHandled    = 0, 4, 5, 8
	kindHeartbeat, kindNames, kindCached, kindLive, kindEnd = 65, 66, 71, 73, 74
)

// A frame is one step of a recorded exchange.
type frame struct {
	Connection int    `json:"connection"`
	FromServer bool   `json:"fromServer,omitempty"`
	Kind       byte   `json:"kind"`
	Body       []byte `json:"body"`
}

func (f frame) bytes() []byte {
	if f.Kind == kindHandshake {
		return f.Body
	}
	return append(append(binary.LittleEndian.AppendUint32(nil, uint32(len(f.Body))), f.Kind), f.Body...)
}

// A frameReader reads one direction of a connection.
type frameReader struct {
	*bufio.Reader
	greeted bool
}

func (r *frameReader) next() (f frame, err error) {
	for !r.greeted && err == nil {
		var line []byte
		line, err = r.ReadBytes('\n')
		if f.Body = append(f.Body, line...); string(line) == "\r\n" {
			r.greeted = true
			return f, nil
		}
	}
	var head [5]byte
	if _, err = io.ReadFull(r, head[:]); err == nil {
		f.Kind, f.Body = head[4], make([]byte, binary.LittleEndian.Uint32(head[:]))
		_, err = io.ReadFull(r, f.Body)
	}
	return f, err
}

// fields reads a body. Past its end everything is zero, and short is set.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return make([]byte, min(n, 64))
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) uint() uint64 {
	value, size := binary.Uvarint(f.rest)
	f.take(uint64(max(size, 1)))
	return value
}

func (f *fields) u64() uint64  { return binary.LittleEndian.Uint64(f.take(8)) }
func (f *fields) text() []byte { return f.take(f.uint()) }

func (f *fields) problem() object {
	code := string(f.text())
	if code == "" {
		return object{"code": ""}
	}
	return object{"code": code, "at": string(f.text()), "cause": string(f.text()), "mend": string(f.text())}
}

// tagged reads a list of numbered texts, as a record's sections and an envelope's fields are.
func tagged(body []byte, value func(tag uint64, text []byte) any) object {
	all := object{}
	for f := (fields{rest: body}); len(f.rest) > 0; {
		tag := f.uint()
		all[fmt.Sprint(tag)] = value(tag, f.text())
	}
	return all
}

// An interpreter turns the frames that go one way on a connection into values for a matcher. How records are spread
// over frames, and when names and heartbeats come, is left out.
type interpreter struct {
	types        map[string]uint64
	applications map[uint64]string
	following    bool // the stream's first live frame has come
}

func newInterpreter() *interpreter {
	return &interpreter{types: map[string]uint64{}, applications: map[uint64]string{}}
}

// read also returns how many bytes lie after the fields that it knows.
func (in *interpreter) read(from frame) (values []any, unknown int) {
	f := &fields{rest: from.Body}
	v := object{"kind": from.Kind}
	switch from.Kind {
	case kindHandshake:
		return []any{handshake(from.Body)}, 0
	case 1: // open
		v["publisher"], v["resume"] = f.uint(), f.uint()
	case 2: // publish
		v["first"], v["seen"], v["records"] = f.u64(), f.u64(), in.records(f, 0)
	case 3: // register
		v["name"], v["schema"] = string(f.text()), f.uint()
	case kindClose, kindEnd, 6, 76: // 6 is ask last, and 76 wait
	case kindSubscribe:
		var filters []any
		for n := f.uint(); n > 0 && !f.short; n-- {
			filters = append(filters, string(f.text()))
		}
		v["filters"], v["snapshot"], v["from"] = filters, f.uint(), f.uint()
		v["seen"], v["follow"], v["to"] = []any{f.uint(), f.uint(), f.uint()}, f.uint(), f.uint()
		v["where"], v["conflate"], v["group"], v["everything"], v["asOf"] = string(f.text()), f.uint(), string(f.text()), f.uint(), f.uint()
	case 7: // call
		v["method"], v["json"] = string(f.text()), decode(f.text())
	case kindHandled:
		v["through"], v["answer"] = f.uint(), f.uint()
	case 64: // error
		v["problem"] = f.problem()
	case kindNames:
		for len(f.rest) > 0 {
			entry := fields{rest: f.text()}
			if application, id, name := entry.uint(), entry.uint(), string(entry.text()); application == 1 {
				in.applications[id] = name
			} else {
				in.types[name] = id
			}
		}
		return nil, 0
	case 67: // opened
		v["known"], v["last"] = f.uint(), f.uint()
	case 68: // ack
		var outcomes []any
		for v["first"] = f.uint(); len(f.rest) > 0; {
			outcomes = append(outcomes, object{"count": f.uint(), "first": f.uint(), "atFault": f.uint(), "problem": f.problem()})
		}
		v["outcomes"] = outcomes
	case 69: // registered
		name := string(f.text())
		v["name"], v["id"], v["problem"] = name, in.types[name], f.problem()
	case 70, 72: // last, snapshot end
		v["number"] = f.uint()
	case kindCached:
		values = in.records(f, 8)
	case kindLive:
		if f.take(16); !in.following {
			in.following, values = true, []any{v}
		}
		values = append(values, in.records(f, 0)...)
	case 75: // answer
		v["problem"] = f.problem()
		v["json"], v["records"] = in.answer(f.text())
	default: // a heartbeat, or a later release's kind, which a client ignores
		return nil, len(f.rest)
	}
	if from.Kind == kindEnd {
		in.following = false
	}
	if from.Kind != kindCached && from.Kind != kindLive {
		values = []any{v}
	}
	if f.short {
		values = []any{fmt.Sprintf("a frame of kind %d that is cut short", from.Kind)}
	}
	return values, len(f.rest)
}

// answer reads JSON, or for the call lineage a text of JSON and then a text for each step's record.
func (in *interpreter) answer(body []byte) (value any, records []any) {
	if len(body) == 0 || json.Valid(body) {
		return decode(body), nil
	}
	f := fields{rest: body}
	for value = decode(f.text()); len(f.rest) > 0; {
		records = append(records, in.records(&fields{rest: f.text()}, 0))
	}
	return value, records
}

// records reads to the end. Each has a time of this many bytes before it.
func (in *interpreter) records(f *fields, before uint64) (all []any) {
	le := binary.LittleEndian
	for len(f.rest) > 0 {
		f.take(before)
		head := f.take(64)
		r := &fields{rest: f.take(uint64(max(le.Uint32(head), 64) - 64))}
		topic := "?"
		for name, id := range in.types {
			if id == le.Uint64(head[53:]) {
				topic = name
			}
		}
		for _, size := range head[61:] {
			topic += "/" + string(r.take(uint64(size)))
		}
		all = append(all, object{
			"topic": topic, "type": le.Uint64(head[53:]), "flags": head[52], "cached": before > 0,
			"application": le.Uint32(head[48:]), "applicationName": in.applications[uint64(le.Uint32(head[48:]))],
			"sequenceNumber": le.Uint64(head[8:]), "applicationSequenceNumber": le.Uint64(head[24:]), "cause": le.Uint64(head[40:]),
			"sections": tagged(r.take(uint64(le.Uint32(head[4:]))), func(tag uint64, body []byte) any {
				if tag == 1 {
					return tagged(body, func(_ uint64, value []byte) any { return hex.EncodeToString(value) })
				}
				return hex.EncodeToString(body)
			}),
			"payload": decode(r.rest),
		})
	}
	return all
}

func handshake(text []byte) object {
	reader := textproto.NewReader(bufio.NewReader(bytes.NewReader(text)))
	line, _ := reader.ReadLine()
	header, _ := reader.ReadMIMEHeader() // what is missing shows as a difference
	v := object{"line": line}
	for name, values := range header {
		if name == "Upgrade" || name == "Connection" || name == "Authorization" || strings.HasPrefix(name, "Ordo-") {
			v[name] = values[0]
		}
	}
	return v
}
