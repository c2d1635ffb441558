package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"
)

const jsonSpace = " \t\r\n"

// bracketedName matches the start of a header such as [id],[name].
var bracketedName = regexp.MustCompile(`^\[\pL[^\],]*\] *[,;\t|\pL]`)

// sniff settles the format from as little text as will do.
func sniff(text io.Reader, s *settings) (format, error) {
	const mostBytes = 64 << 10
	head := make([]byte, 0, mostBytes)
	for blank := true; ; {
		n, err := text.Read(head[len(head):cap(head)])
		head = head[:len(head)+n]
		final := err != nil || len(head) == cap(head)
		blank = blank && len(bytes.TrimLeft(head[len(head)-n:], jsonSpace)) == 0
		if blank && !final && s.format == formatUnknown {
			continue
		}
		found, refusal := s.formatOf(head, final)
		// Where there is text to parse, the pass reports a failure, after the rows before it.
		if err != nil && !errors.Is(err, io.EOF) && found == formatEmpty {
			return formatUnknown, s.readFailure(1, err)
		}
		if err == nil && found == formatEmpty {
			return formatUnknown, s.invalid(1, "the input starts with %d KiB of blank space", mostBytes>>10).
				Fix("delete it, or pass --format jsonl or --format csv")
		}
		if found != formatUnknown || refusal != nil {
			return found, refusal
		}
	}
}

// formatOf returns formatUnknown if it needs more than head and more may come.
func (s *settings) formatOf(head []byte, final bool) (format, error) {
	text := bytes.TrimLeft(head, jsonSpace+"\ufeff")
	switch {
	case s.format == formatLines || s.format == formatCSV:
		return s.format, nil
	case len(text) == 0 && final:
		return formatEmpty, nil
	case len(text) == 0:
		return formatUnknown, nil
	case text[0] == '[' && (s.format == formatJSON || !bracketedName.Match(text)):
		if final || s.format == formatJSON || bytes.ContainsAny(text, "{\n") {
			return formatArray, nil
		}
		return formatUnknown, nil
	case text[0] == '{' || s.format == formatJSON:
		return formatValues, nil
	}
	if !final {
		text = text[:bytes.LastIndexAny(text, "\r\n")+1]
	}
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return formatUnknown, nil
	}
	firstLine := 1 + bytes.Count(head[:len(head)-len(bytes.TrimLeft(head, jsonSpace))], []byte("\n"))
	return s.formatOfLines(lines, firstLine, final)
}

// formatOfLines judges text that starts with neither an object nor an array.
func (s *settings) formatOfLines(lines []string, firstLine int, final bool) (format, error) {
	first := strings.TrimSpace(lines[0])
	if strings.HasPrefix(first, "```") {
		return formatUnknown, s.invalid(firstLine, "the file starts with a Markdown code fence").Fix("delete the ``` lines")
	}
	if lower := strings.ToLower(first); strings.HasPrefix(lower, "<!doctype") || strings.HasPrefix(lower, "<html") || strings.HasPrefix(lower, "<?xml") {
		return formatUnknown, s.invalid(firstLine, "this is HTML or XML").Fix("give JSON Lines, a JSON array or CSV")
	}
	second := ""
	for _, line := range lines[1:] {
		if line = strings.TrimSpace(line); line != "" && !isComment(line) {
			second = line
			break
		}
	}
	secondIsJSON := json.Valid([]byte(second))
	// JSON under a comment or a stray line must fail as JSON, not pass as CSV.
	if second == "{" || second == "[" || (secondIsJSON && (second[0] == '{' || second[0] == '[')) {
		return formatValues, nil
	}
	scalars := json.Valid([]byte(first)) && (second == "" || secondIsJSON)
	switch {
	case scalars && first[0] != '"':
		return formatValues, nil
	case second == "" && !final:
		return formatUnknown, nil
	case !scalars:
		return formatCSV, nil
	}
	switch strings.ToLower(filepath.Ext(s.name)) {
	case ".csv", ".tsv":
		return formatCSV, nil
	case ".json", ".jsonl", ".ndjson":
		return formatValues, nil
	}
	return formatUnknown, s.invalid(firstLine, "%s could be a JSON string or the name of a CSV column", show(strings.Trim(first, `"`))).
		Fix("pass --format jsonl or --format csv")
}

func isComment(line string) bool {
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//")
}
