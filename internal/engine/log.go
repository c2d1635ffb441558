package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/message"
)

const echoLevel = slog.LevelInfo

func (r *Run) logs(level slog.Level) bool {
	return r.options.OnLog != nil && level >= r.options.LogLevel
}

// log is safe on a worker.
func (s *stage) log(level slog.Level, cause uint64, text string) {
	if r := s.run; r.logs(level) {
		r.options.OnLog(LogEntry{Time: r.options.Clock(), Level: level, Node: s.node, Text: text, Cause: cause})
	}
}

func (s *stage) echo(payload message.Payload) {
	r := s.run
	r.options.OnLog(LogEntry{Time: r.now(), Level: echoLevel, Node: s.node, Text: echoText(payload, r.options.Secrets), Echo: true})
}

// echoText writes a payload as Java prints maps and lists, {a=1, b=[x, y]},
// since scripts search the log for that form.
func echoText(payload message.Payload, secrets *expr.Secrets) string {
	rest, err := payload.JSON()
	if err != nil {
		return fmt.Sprintf("(%d bytes)", payload.Size())
	}
	const enoughBytes = MaxEchoChars * utf8.UTFMax
	var line strings.Builder
	for len(rest) > 0 && line.Len() < enoughBytes {
		length := 1
		switch rest[0] {
		case ':':
			line.WriteByte('=')
		case ',':
			line.WriteString(", ")
		case '"':
			for ; rest[length] != '"'; length++ {
				if rest[length] == '\\' {
					length++
				}
			}
			length++
			line.WriteString(firstChars(secrets.Redact(unquote(rest[:length])), MaxEchoChars))
		default:
			line.WriteByte(rest[0])
		}
		rest = rest[length:]
	}
	return firstChars(secrets.Redact(line.String()), MaxEchoChars)
}

func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // the payload was checked
	return text
}

func firstChars(text string, count int) string {
	for offset := range text {
		if count == 0 {
			return text[:offset]
		}
		count--
	}
	return text
}
