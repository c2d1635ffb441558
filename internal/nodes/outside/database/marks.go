package database

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
)

// syntax is as much of a dialect as it takes to tell a ? mark from text.
type syntax struct {
	numbersMarks     bool // PostgreSQL: $1, ??, $tag$ quotes, E'' strings and nested comments
	backslashEscapes bool // MySQL, which also has # comments
	bracketQuotes    bool // SQLite, which also has ?1
}

var (
	dollarQuote = regexp.MustCompile(`^\$([\pL_][\pL\d_]*)?\$`)
	word        = regexp.MustCompile(`^[\pL_][\pL\d_$]*`)
	digits      = regexp.MustCompile(`^\d+`)
)

// prepare returns the statement as the database wants it, having counted its marks.
func (s syntax) prepare(sql string, parameters int) (string, *problem.Problem) {
	var out strings.Builder
	marks, ended, several := 0, false, false
	for sql != "" {
		length, blank := s.token(sql)
		text := sql[:length]
		several, ended = several || ended && !blank && text != ";", ended || text == ";"
		switch {
		case text == "??":
			text = "?"
		case text == "?":
			if marks++; s.numbersMarks {
				text = "$" + strconv.Itoa(marks) + " " // the space parts it from a word that follows
			}
		case text[0] == '?':
			number, _ := strconv.Atoi(text[1:])
			marks = max(marks, number)
		}
		out.WriteString(text)
		sql = sql[length:]
	}
	switch {
	case several && (marks > 0 || !s.bracketQuotes) && !s.backslashEscapes: // MySQL has ; inside routines, and refuses the rest itself
		return "", misuse("give each statement a node of its own", "sql holds more than one statement")
	case marks != parameters:
		return "", misuse("name one parameter for each ? outside quotes", "sql has %d ? marks, but params has %d names", marks, parameters)
	}
	return out.String(), nil
}

// token measures what sql starts with, and says whether that is white space or a comment.
func (s syntax) token(sql string) (length int, blank bool) {
	switch c := sql[0]; {
	case c <= ' ':
		return 1, true
	case strings.HasPrefix(sql, "--") && (!s.backslashEscapes || len(sql) == 2 || sql[2] <= ' '), c == '#' && s.backslashEscapes:
		return through(sql, 1, "\n"), true
	case strings.HasPrefix(sql, "/*"):
		return s.comment(sql), true
	case c == '\'' || c == '"' || c == '`' && !s.numbersMarks:
		return quoted(sql, s.backslashEscapes && c != '`'), false
	case c == '[' && s.bracketQuotes:
		return through(sql, 1, "]"), false
	case c == '?' && s.bracketQuotes:
		return 1 + len(digits.FindString(sql[1:])), false
	case !s.numbersMarks:
	case strings.HasPrefix(sql, "??"):
		return 2, false
	case strings.HasPrefix(sql, "E'"), strings.HasPrefix(sql, "e'"):
		return 1 + quoted(sql[1:], true), false
	case c == '$' && dollarQuote.MatchString(sql):
		tag := dollarQuote.FindString(sql)
		return through(sql, len(tag), tag), false
	}
	return max(1, len(word.FindString(sql))), false
}

func through(sql string, from int, end string) int {
	if i := strings.Index(sql[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(sql)
}

func (s syntax) comment(sql string) int {
	for i, depth := 2, 1; i < len(sql)-1; i++ {
		switch pair := sql[i : i+2]; {
		case pair == "*/" && depth == 1:
			return i + 2
		case pair == "*/":
			i, depth = i+1, depth-1
		case pair == "/*" && s.numbersMarks:
			i, depth = i+1, depth+1
		}
	}
	return len(sql)
}

func quoted(sql string, backslashEscapes bool) int {
	for i := 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && backslashEscapes, sql[i] == sql[0] && i+1 < len(sql) && sql[i+1] == sql[0]:
			i++
		case sql[i] == sql[0]:
			return i + 1
		}
	}
	return len(sql)
}
