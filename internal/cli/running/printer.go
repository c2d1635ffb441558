package running

import (
	"encoding/base64"

	"github.com/ordo-bus/ordo/internal/cli/offbus"
	"github.com/ordo-bus/ordo/internal/cli/screen"
	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

// Results are held back up to these bounds, or until the run has to wait.
const (
	mostBytesHeld = 1 << 20
	mostRowsHeld  = 512
)

// jsonPrinter prints results as JSON Lines.
type jsonPrinter struct {
	*session
	outlet *offbus.Outlet
	lines  screen.Lines
	line   []byte
	count  uint64
}

func (p *jsonPrinter) Add(terminal *engine.Node, result *node.Item) bool {
	p.count++
	if p.Messages {
		m, _ := p.outlet.Publish(terminal, result.Message)
		p.line = expr.AppendJSONString(append(p.line[:0], `{"terminal":`...), terminal.ID)
		p.line = append(m.AppendJSON(append(p.line, `,"message":`...)), '}')
		p.lines.Add(p.line)
	} else if text, err := result.Message.Payload().JSON(); err == nil {
		p.lines.Add(text)
	} else if data := result.Message.Payload().Bytes(); len(data) == 0 {
		p.lines.Add([]byte("null"))
	} else {
		p.line = append(base64.StdEncoding.AppendEncode(append(p.line[:0], `{"payloadBase64":"`...), data), `"}`...)
		p.lines.Add(p.line)
	}
	return p.lines.Size() >= mostBytesHeld
}

// payloadPrinter is a jsonPrinter that is not asked for whole messages.
type payloadPrinter struct{ jsonPrinter }

func (p *payloadPrinter) AddPayload(text []byte) bool {
	p.count++
	p.lines.Add(text)
	return p.lines.Size() >= mostBytesHeld
}

func (p *jsonPrinter) Flush() error {
	p.results.Add(p.count)
	p.count = 0
	if err := p.Screen.PrintLines(&p.lines); err != nil {
		return err
	}
	return p.Screen.Flush()
}

// tablePrinter prints results for a person.
type tablePrinter struct {
	*session
	outlet *offbus.Outlet
	table  *screen.Table
	count  int
}

func (p *tablePrinter) Add(terminal *engine.Node, result *node.Item) bool {
	p.results.Add(1)
	m, published := p.outlet.Publish(terminal, result.Message)
	content := screen.Content(m)
	if published {
		content = screen.Plain.Of(screen.Topic(m.Topic(), screen.Green), "  ", content)
	}
	p.table.Row(screen.Cyan.Of(terminal.ID), content)
	p.count++
	return p.count >= mostRowsHeld
}

func (p *tablePrinter) Flush() error {
	p.count = 0
	p.table.Print()
	return p.Screen.Flush()
}
