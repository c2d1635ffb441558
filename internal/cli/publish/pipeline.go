package publish

import (
	"cmp"
	"context"
	"errors"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/message"
)

const (
	rowsInChunk  = 1024
	chunksUnread = 64
)

// pipeline sends without waiting, while a goroutine of its own reads the answers.
type pipeline struct {
	client *client.Client
	locate locator
	chunk  []sentRow
	chunks chan []sentRow

	answered chan struct{} // closed once the fields below are final
	summary  Summary
	refused  rows.Row
	refusal  error // the first
}

type sentRow struct {
	line, number int
	answer       client.Pending
}

func newPipeline(ctx context.Context, c *client.Client, locate locator, onRefusal func()) *pipeline {
	p := &pipeline{client: c, locate: locate, chunks: make(chan []sentRow, chunksUnread), answered: make(chan struct{})}
	go p.tally(context.WithoutCancel(ctx), onRefusal) // the client's timeout bounds the wait
	return p
}

// tally goes on past a refusal, because rows that were already sent may still be stored.
func (p *pipeline) tally(ctx context.Context, onRefusal func()) {
	defer close(p.answered)
	for chunk := range p.chunks {
		for _, sent := range chunk {
			ack, err := sent.answer.Wait(ctx)
			if err == nil {
				p.summary.Count++
				p.summary.First, p.summary.Last = cmp.Or(p.summary.First, ack.First), ack.Last
				continue
			}
			if errors.Is(err, client.ErrOutcomeUnknown) {
				p.summary.Unknown++
			}
			if p.refusal == nil {
				p.refused, p.refusal = rows.Row{Line: sent.line, Number: sent.number}, err
				onRefusal()
			}
		}
	}
}

func (p *pipeline) add(ctx context.Context, row rows.Row, m message.Message, _ int) error {
	answer, err := p.client.Send(ctx, m)
	if err != nil {
		return p.locate(row, err)
	}
	if p.chunk = append(p.chunk, sentRow{row.Line, row.Number, answer}); len(p.chunk) == rowsInChunk {
		p.handOver()
	}
	return nil
}

func (p *pipeline) handOver() {
	if len(p.chunk) > 0 {
		p.chunks <- p.chunk
		p.chunk = make([]sentRow, 0, len(p.chunk))
	}
}

// pause has nothing to flush: the client holds a message back only until the one before is answered.
func (p *pipeline) pause(context.Context) error {
	p.handOver()
	return nil
}

func (p *pipeline) finish(ctx context.Context, _ bool) (Summary, error) {
	p.handOver()
	close(p.chunks)
	_ = p.client.Flush(context.WithoutCancel(ctx)) // tally meets the same failure, and knows its row
	if <-p.answered; p.refusal != nil {
		return p.summary, p.locate(p.refused, p.refusal)
	}
	return p.summary, nil
}
