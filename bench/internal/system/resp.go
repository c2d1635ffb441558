package system

import (
	"bufio"
	"fmt"
	"strconv"
)

// The little of the Redis protocol that streams need. Client libraries allocate
// several objects for each entry, and on a small machine that time is taken from
// the server; this allocates none.

// appendCommand starts a command of argumentCount words, of which the caller
// appends those that are not given here.
func appendCommand(buffer []byte, argumentCount int, first ...string) []byte {
	buffer = appendHeader(buffer, '*', argumentCount)
	for _, argument := range first {
		buffer = appendArgument(buffer, argument)
	}
	return buffer
}

func appendArgument[Text string | []byte](buffer []byte, argument Text) []byte {
	buffer = appendHeader(buffer, '$', len(argument))
	return append(append(buffer, argument...), "\r\n"...)
}

func appendHeader(buffer []byte, kind byte, size int) []byte {
	return append(strconv.AppendInt(append(buffer, kind), int64(size), 10), "\r\n"...)
}

// replyReader keeps its first error, after which every read yields nothing.
type replyReader struct {
	in  *bufio.Reader
	err error
}

// header reads one line: its kind, and the size if it is an array or a string.
func (r *replyReader) header() (kind byte, size int) {
	if r.err != nil {
		return 0, 0
	}
	line, err := r.in.ReadSlice('\n')
	switch {
	case err != nil:
		r.err = err
	case len(line) < len("+\r\n"):
		r.err = fmt.Errorf("unreadable reply %q", line)
	case line[0] == '-':
		r.err = fmt.Errorf("the server answered %s", line[1:len(line)-2])
	case line[0] == '*' || line[0] == '$':
		size, r.err = strconv.Atoi(string(line[1 : len(line)-2]))
		return line[0], size
	default:
		return line[0], 0
	}
	return 0, 0
}

func (r *replyReader) expect(want byte) (size int) {
	kind, size := r.header()
	if r.err == nil && kind != want {
		r.err = fmt.Errorf("got a reply of kind %q where %q belongs", kind, want)
	}
	return size
}

// array returns the number of elements that follow, or -1 for a null.
func (r *replyReader) array() int { return r.expect('*') }

// text returns a string that is valid until the next read.
func (r *replyReader) text() []byte { return r.body(r.expect('$')) }

func (r *replyReader) body(size int) []byte {
	if r.err != nil || size < 0 {
		return nil
	}
	var body []byte
	if body, r.err = r.in.Peek(size + len("\r\n")); r.err != nil {
		return nil
	}
	_, r.err = r.in.Discard(len(body))
	return body[:size]
}

// skip reads past whole replies of any shape.
func (r *replyReader) skip(replies int) {
	for ; replies > 0 && r.err == nil; replies-- {
		switch kind, size := r.header(); kind {
		case '*':
			replies += max(size, 0)
		case '$':
			r.body(size)
		}
	}
}
