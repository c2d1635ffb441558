package outside

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/expr"
)

const (
	// mostOutputBytes holds where a node has turned its own cap off.
	mostOutputBytes = 256 << 20
	// lookAhead is kept past a cut, to recognize a secret that lies across it.
	lookAhead = 64 << 10
)

// capture keeps the start of a stream. It swallows the rest, so that the process is not held up.
type capture struct {
	linesLeft, bytesLeft int
	kept, beyond         []byte
}

// newCapture takes 0 for no cap.
func newCapture(lines, size int) *capture {
	if lines == 0 {
		lines = mostOutputBytes
	}
	if size == 0 {
		size = mostOutputBytes
	}
	return &capture{linesLeft: lines, bytesLeft: size}
}

func (c *capture) Write(data []byte) (int, error) {
	rest := data
	for len(rest) > 0 && c.linesLeft > 0 && c.bytesLeft > 0 {
		line := rest[:min(len(rest), c.bytesLeft)]
		if end := bytes.IndexByte(line, '\n'); end >= 0 {
			line = line[:end+1]
			c.linesLeft--
		}
		c.kept, rest = append(c.kept, line...), rest[len(line):]
		c.bytesLeft -= len(line)
	}
	c.beyond = append(c.beyond, rest[:min(len(rest), lookAhead-len(c.beyond))]...)
	return len(data), nil
}

func (c *capture) truncated() bool { return len(c.beyond) > 0 }

// text returns what was kept, masked and without its last line break.
func (c *capture) text(scope *expr.Scope) string {
	text := scope.Redact(string(c.kept))
	if c.truncated() {
		// Where the two differ, the cut fell inside a secret.
		whole, end := scope.Redact(string(c.kept)+string(c.beyond)), 0
		for end < min(len(text), len(whole)) && text[end] == whole[end] {
			end++
		}
		for end > 0 && end < len(whole) && !utf8.RuneStart(whole[end]) {
			end--
		}
		text = text[:end]
	}
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}
