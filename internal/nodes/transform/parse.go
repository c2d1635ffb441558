package transform

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/message"
)

type textParser struct {
	node.Leniency
	format string
	from   *expr.Program
	into   node.Into
	rows   rows.Options
}

// Parse is PARSE.
var Parse = node.Define("PARSE", node.Processor,
	"Reads text as JSON, or as a list of rows, and keeps every digit.",
	func(c *textParser, f *node.Fields) {
		f.Enum(&c.format, "format", "One JSON value, JSON Lines, or CSV with a header.", "JSON", "JSONL", "CSV").Default("JSON")
		f.Expression(&c.from, "from", "The text. By default, the payload.")
		c.into.Declare(f)
		f.Text(&c.rows.Delimiter, "delimiter", "What parts CSV cells: one punctuation character, or tab. By default it is worked out.")
		f.Enum(&c.rows.Decimal, "decimal", "The decimal mark of CSV numbers. By default it is worked out.", "point", "comma")
		f.String(&c.rows.Types, "types", "CSV columns whose type is not to be worked out, as in zip=text,qty=number,paid=boolean.")
		c.Declare(f, "drop it")
	},
	planParse,
	node.Example("A webhook's body", `from: payload.body`, `{"body":"{\"id\": 12345678901234567890}"}`, `default {"id":12345678901234567890}`),
	node.Example("A file of rows", "format: CSV\nfrom: payload.content", `{"content":"zip,price\n00501,1.10\n"}`, `default [{"zip":"00501","price":1.10}]`),
)

func planParse(c *textParser, s *node.Setup) node.Plan {
	c.rows.Format = strings.ToLower(c.format)
	for _, option := range []string{"delimiter", "decimal", "types"} {
		if s.Config.Get(option) != nil && c.format != "CSV" {
			s.Refuse(option, "remove it, or set format to CSV", "%q is only for CSV", option)
		}
	}
	if c.format == "CSV" {
		if reader, err := rows.NewReader(context.Background(), "the text", strings.NewReader(""), c.rows); err != nil {
			s.Refuse("", "", "%v", inOptionWords(err))
		} else {
			_ = reader.Close() // it holds no file
		}
	}
	return node.Plan{Ports: node.Ports(node.DefaultPort, c.ErrorPort), Handle: func(call node.Call) error {
		v, err := c.read(call)
		if err != nil {
			return c.Failed(call, "Parse failed", err)
		}
		return c.into.Emit(call, node.DefaultPort, v)
	}}
}

// inOptionWords rewords advice that package rows gives in terms of flags.
func inOptionWords(err error) string {
	return strings.NewReplacer("--delimiter", "delimiter:", "--decimal", "decimal:", "--types", "types:", "--format", "format:").Replace(err.Error())
}

func (p *textParser) read(c node.Call) (expr.Value, error) {
	text, err := p.text(c)
	if err != nil {
		return expr.Null(), err
	}
	if p.format != "JSON" {
		if text, err = p.readRows(c.Context(), text); err != nil {
			return expr.Null(), node.IllegalArgument.Errorf("%s", inOptionWords(err))
		}
		return expr.FromJSON(text), nil
	}
	payload, err := message.ParseJSON(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return expr.Null(), node.IllegalArgument.Errorf("the text is not JSON: %w", err)
	}
	return expr.FromJSON(payload.Bytes()), nil
}

func (p *textParser) text(c node.Call) ([]byte, error) {
	var v expr.Value
	var err error
	switch payload := c.Input().Payload(); {
	case p.from != nil:
		v, err = p.from.Eval(c.Scope())
	case !payload.IsJSON():
		return payload.Bytes(), nil
	default:
		v, err = c.Scope().Payload()
	}
	if err != nil {
		return nil, node.Runtime.Evaluating("finding the text", err)
	}
	if v.Kind() != expr.KindString {
		return nil, node.IllegalArgument.Errorf("only text can be parsed, and this is of the type %s; set \"from\" to the field that holds it", v.Kind())
	}
	return v.AppendText(nil), nil
}

// readRows returns a JSON list.
func (p *textParser) readRows(ctx context.Context, text []byte) ([]byte, error) {
	reader, err := rows.NewReader(ctx, "the text", bytes.NewReader(text), p.rows)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	// Every row repeats the header, so a small text can make a vast list.
	list := []byte{'['}
	for len(list) <= node.MostBuiltBytes {
		row, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return append(list, ']'), nil
		} else if err != nil {
			return nil, err
		}
		if len(list) > 1 {
			list = append(list, ',')
		}
		list = append(list, row.Payload.Bytes()...)
	}
	return nil, errors.New("the rows would be over 128 MiB as JSON")
}
