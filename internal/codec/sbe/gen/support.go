package gen

import "github.com/ordo-bus/ordo/internal/codec/sbe"

// support writes the code that all messages share.
func (g *generator) support() {
	s := g.schema
	if g.usesOptional {
		g.out.WriteString(optionalSource)
	}
	order := "LittleEndian"
	if s.Order == sbe.BigEndian {
		order = "BigEndian"
	}
	g.line("\nvar order = binary.%s", order)
	g.out.WriteString(commonSource)
	g.line(beginSource, s.Header.Size, readSlot(s.Header.SchemaID), readSlot(s.Header.TemplateID), s.ID,
		readSlot(s.Header.Version), readSlot(s.Header.BlockLength))
	if g.usesGroups {
		g.out.WriteString(groupSource)
	}
	if g.usesText {
		g.out.WriteString(textSource)
	}
	g.line("\nconst schemaXML = %s", textLiteral(s.Text))
}

const optionalSource = `
// Optional is a value that may be null. The zero Optional is null.
type Optional[T any] struct {
	Value T
	Valid bool
}

// Some returns an Optional that holds value.
func Some[T any](value T) Optional[T] { return Optional[T]{Value: value, Valid: true} }

func (o *Optional[T]) nullIf(null bool) {
	o.Valid = true
	if null {
		*o = Optional[T]{}
	}
}

func readsAsNull(field string) error {
	return fmt.Errorf("%s: the value is how this field stores null, so it would be read as null", field)
}
`

const commonSource = `
// grow adds n zeros to dst, and returns them too.
func grow(dst []byte, n int) (all, added []byte) {
	all = slices.Grow(dst, n)[:len(dst)+n]
	added = all[len(dst):]
	clear(added)
	return all, added
}

func refuse(field string, value any, reason string) error {
	return fmt.Errorf("%s: %v %s", field, value, reason)
}

// reader is a place in a payload.
type reader struct {
	rest         []byte
	version      uint64 // the writer's
	emptyEntries uint64 // how many more entries of no bytes the payload may claim
}

// take returns the next n bytes, if there are that many.
func (r *reader) take(n uint64) (b []byte, ok bool) {
	if n > uint64(len(r.rest)) {
		return nil, false
	}
	b, r.rest = r.rest[:n], r.rest[n:]
	return b, true
}

func truncated(part string) error {
	return fmt.Errorf("%s: the payload ends too soon", part)
}

func shortBlock(part string, length, needs uint64) error {
	return fmt.Errorf("%s: the block length is %d, and the writer's fields take %d bytes", part, length, needs)
}
`

const beginSource = `
// begin reads the message header, and returns the length of the block after it.
func (r *reader) begin(data []byte, message string, templateID uint64) (length uint64, err error) {
	if len(data) < %[1]d {
		return 0, truncated(message)
	}
	b := data[:%[1]d]
	if schema, template := %[2]s, %[3]s; schema != %[4]d || template != templateID {
		return 0, fmt.Errorf("%%s: the payload is template %%d of schema %%d, not template %%d of schema %[4]d", message, template, schema, templateID)
	}
	*r = reader{rest: data[%[1]d:], version: %[5]s, emptyEntries: uint64(len(data))}
	return %[6]s, nil
}`

const groupSource = `
// checkEntries refuses a count that the rest of the payload cannot bear out.
// An entry needs a block of at least block bytes, and tail bytes after it.
func (r *reader) checkEntries(group string, count, length, block, tail uint64) error {
	left := uint64(len(r.rest))
	switch least := min(length, left+1) + tail; {
	case count == 0:
	case length < block:
		return shortBlock(group, length, block)
	case least == 0 && count <= r.emptyEntries:
		r.emptyEntries -= count
	case least == 0 || count > left/least:
		return fmt.Errorf("%s: the payload is too short for the %d entries that it claims", group, count)
	}
	return nil
}
`

const textSource = `
// setText copies text into a zeroed array of characters, if it fits.
func setText(array []byte, typeName, text string, asciiOnly bool) error {
	if len(text) > len(array) {
		return refuse(typeName, strconv.Quote(text), "is longer than "+strconv.Itoa(len(array))+" bytes")
	}
	for i := range len(text) {
		if text[i] == 0 || asciiOnly && text[i] >= 0x80 {
			return refuse(typeName, strconv.Quote(text), "has a character that the type cannot hold")
		}
	}
	copy(array, text)
	return nil
}

func beforeNUL(array []byte) []byte {
	if end := bytes.IndexByte(array, 0); end >= 0 {
		return array[:end]
	}
	return array
}
`
