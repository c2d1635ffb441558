package grouping

import (
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

// windower groups messages by their timestamp, which on the bus is the
// sequencer's time. It never reads the clock, so a replay gives the same windows.
type windower struct{ *aggregateConfig }

func (g windower) start(m message.Message) time.Time {
	at, length := m.Envelope().Timestamp.UnixMilli(), g.window.Milliseconds()
	return time.UnixMilli(at - (at%length+length)%length).UTC()
}

// add holds the input under its window's start, a space, and its key as JSON.
func (g windower) add(c node.Call) (err error) {
	var value expr.Value
	if g.key != nil {
		if value, err = g.key.Eval(c.Scope()); err != nil {
			return node.WorkflowExecution.Evaluating("the key", err)
		}
	}
	if value.Kind() == expr.KindString {
		value = expr.String(value.Text()) // one spelling, however it was escaped
	}
	start := g.start(c.Input())
	var buffer [64]byte
	key := string(value.AppendJSON(append(strconv.AppendInt(buffer[:0], start.UnixMilli(), 10), ' ')))
	if c.Memory().Hold(key) == 1 {
		c.SetMessageTimer(key, start.Add(g.window))
	}
	return nil
}

func (g windower) emit(c node.Call, key string, members []node.Item) error {
	start := g.start(members[0].Message)
	_, keyJSON, _ := strings.Cut(key, " ")
	more := `,"key":` + keyJSON + `,"start":"` + start.Format(time.RFC3339Nano) + `","end":"` + start.Add(g.window).Format(time.RFC3339Nano) + `"`
	// Stamped with its start, it falls into the right one of any longer windows.
	return emitMerged(c, members[len(members)-1].Message, message.Envelope{Timestamp: start}, members, []byte(more))
}
