package expr

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

const secretPrefix = "decrypted:"

// origin is where a placeholder's value comes from.
type origin uint8

const (
	fromItself origin = iota // the text between the braces
	fromMessage
	fromRun
	fromEnvironment
	fromSecret
)

// placeholder is one ${...}.
type placeholder struct {
	at      site
	written string // with its braces
	origin  origin
	read    evalFunc // gives null for an absent value
	suffix  *suffix
	warning func() *Error // nil if it has none
}

type suffix struct {
	wanted  string
	convert func(Value) (Value, bool)
}

var (
	integerSuffix = &suffix{"a 64-bit integer", convertToInt}
	floatSuffix   = &suffix{"a number", convertToFloat}
	boolSuffix    = &suffix{"true or false", convertToBool}
	stringSuffix  = &suffix{"text", func(v Value) (Value, bool) { return String(v.text()), true }}

	suffixes = map[string]*suffix{
		"int": integerSuffix, "integer": integerSuffix, "long": integerSuffix,
		"double": floatSuffix, "float": floatSuffix,
		"bool": boolSuffix, "boolean": boolSuffix,
		"string": stringSuffix,
	}
)

func convertToInt(v Value) (Value, bool) {
	if v = v.decoded(); v.form == formString {
		n, err := strconv.ParseInt(strings.TrimSpace(v.raw()), 10, 64)
		return Int(n), err == nil
	}
	n, ok := truncate(v)
	return Int(n), ok && (v.form == formInt || float64(n) == v.float())
}

func convertToFloat(v Value) (Value, bool) {
	if v = v.decoded(); v.form == formString {
		f, err := strconv.ParseFloat(strings.TrimSpace(v.raw()), 64)
		return Float(f), err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	}
	f, ok := v.Float()
	return Float(f), ok && !math.IsInf(f, 0)
}

func convertToBool(v Value) (Value, bool) {
	b, ok := toBool(String(v.text()))
	return Bool(b), ok
}

// compilePlaceholder reads body, the text between the braces.
func compilePlaceholder(at site, body string) (*placeholder, error) {
	p := &placeholder{at: at, written: "${" + body + "}"}
	body = strings.TrimSpace(body)
	if colon := strings.LastIndexByte(body, ':'); colon >= 0 && body[:colon+1] != secretPrefix {
		if p.suffix = suffixes[strings.ToLower(body[colon+1:])]; p.suffix != nil {
			body = body[:colon]
		}
	}
	if name, found := strings.CutPrefix(body, secretPrefix); found {
		return p, p.bindSecret(name)
	}
	if p.bind(body); p.read == nil {
		p.origin = fromItself
		p.read = func(*Scope) (Value, error) { return String(body), nil }
		if first, _, _ := strings.Cut(body, "."); p.suffix == nil || strings.Contains(body, ".") && !isDigits(first) {
			p.warning = func() *Error {
				return fail("%.100s names no value, so it stands for the text %.100q", p.written, body).
					fix("start it with one of %s and a dot", strings.Join(namespaces, ", ")).suggest(first, namespacesBut(first))
			}
		}
	} else if namespace, _, _ := strings.Cut(body, "."); p.warning == nil && namespace != "metadata" && strings.ContainsAny(body, "[(:?{") {
		p.warning = func() *Error {
			return fail("%.100s takes its punctuation as part of a name", p.written).
				fix("a placeholder has no index, method, default or nesting; compute the value in a MAPPER first")
		}
	}
	return p, nil
}

var namespaces = []string{"payload", "metadata", "message", "header", "start", "context", "env", "sys"}

func namespacesBut(name string) []string {
	return slices.DeleteFunc(slices.Clone(namespaces), func(other string) bool { return other == name })
}

func isDigits(text string) bool { return span(strings.TrimPrefix(text, "-"), 0, isDigit) > 0 }

func (p *placeholder) bindSecret(name string) error {
	if err := checkSecretName(name); err != nil {
		return p.at.place(err)
	}
	p.origin = fromSecret
	p.read = func(s *Scope) (Value, error) { return s.secret(name) }
	return nil
}

// bind sets origin and read, if body names a value.
func (p *placeholder) bind(body string) {
	p.origin = fromMessage
	namespace, name, dotted := strings.Cut(body, ".")
	if !dotted {
		if body == "payload" {
			p.read = (*Scope).Payload
		}
		return
	}
	switch namespace {
	case "payload":
		p.read = walking((*Scope).Payload, name)
	case "metadata":
		p.read = func(s *Scope) (Value, error) {
			label, _ := s.Metadata().Field(name)
			return label, nil
		}
	case "message":
		p.read = p.messageField(name)
	case "header":
		p.read = p.headerField(name)
	case "start":
		p.origin, p.read = fromRun, startField(name)
	case "context":
		p.origin, p.read = fromRun, p.runField(name)
	case "env", "sys":
		p.origin, p.read = fromEnvironment, p.environmentField(namespace, name)
	}
}

func absent(*Scope) (Value, error) { return Value{}, nil }

// walking follows a dotted path through maps.
func walking(start evalFunc, path string) evalFunc {
	names := strings.Split(path, ".")
	return func(s *Scope) (Value, error) {
		v, err := start(s)
		for _, name := range names {
			v, _ = s.field(v, name)
		}
		return v, err
	}
}

// placeholderFields are those that ${message.x} may read.
var placeholderFields = slices.DeleteFunc(slices.Clone(envelopeFields), func(field messageField) bool {
	return field.name == "exceptionDetail" || field.name == "controlMessage"
})

func (p *placeholder) messageField(name string) evalFunc {
	read := findField(placeholderFields, name)
	if read == nil {
		p.warnOfUnknown(name, fieldNames(placeholderFields))
		return absent
	}
	return func(s *Scope) (Value, error) {
		if m := s.current(); m != &emptyMessage {
			return read(m), nil
		}
		return Value{}, nil
	}
}

func (p *placeholder) headerField(name string) evalFunc {
	read := findField(headerFields, name)
	if read == nil {
		p.warnOfUnknown(name, fieldNames(headerFields))
		return absent
	}
	return func(s *Scope) (Value, error) {
		if h := s.currentHeader(); hasHeader(h) {
			return read(h), nil
		}
		return Value{}, nil
	}
}

func (p *placeholder) warnOfUnknown(name string, known []string) {
	p.warning = func() *Error {
		return fail("%.100s is always absent", p.written).fix("the fields are %s", strings.Join(known, ", ")).suggest(name, known)
	}
}

// startField hides the engine's own entries in the start payload.
func startField(path string) evalFunc {
	if first, _, _ := strings.Cut(path, "."); first == "yukta" || first == "ordo" {
		return absent
	}
	return walking(func(s *Scope) (Value, error) { return s.Start, nil }, path)
}

func (p *placeholder) runField(name string) evalFunc {
	known := []string{"sessionId", "workflowId", "executionId", "nodeId"}
	i := slices.Index(known, name)
	if i < 0 {
		p.warnOfUnknown(name, known)
		return absent
	}
	return func(s *Scope) (Value, error) {
		return optional([...]string{s.Run.SessionID, s.Run.WorkflowID, s.Run.ExecutionID, s.Run.NodeID}[i]), nil
	}
}

func (p *placeholder) environmentField(namespace, name string) evalFunc {
	if err := errSensitive(name); err != nil {
		p.warning = func() *Error { return err }
	}
	if namespace == "env" {
		return func(s *Scope) (Value, error) { return s.Environment.variable(name) }
	}
	return func(s *Scope) (Value, error) { return s.Environment.property(name) }
}

// eval returns the converted value, or null if it is absent.
func (p *placeholder) eval(s *Scope) (Value, error) {
	v, err := p.read(s)
	if s.meter.expired {
		err = errTimeout()
	}
	if err != nil || p.suffix == nil || v.IsNull() {
		return p.at.result(v, err)
	}
	if converted, ok := p.suffix.convert(v); ok {
		return converted, nil
	}
	return Value{}, p.at.place(newError(BadValue, "%s is %s, not %s", p.written, p.describe(v), p.suffix.wanted).
		fix("correct the value, or drop the suffix"))
}

// describe names a value in an error, unless it came from the environment.
func (p *placeholder) describe(v Value) string {
	if p.origin >= fromEnvironment {
		return "a hidden value"
	}
	return describe(v)
}
