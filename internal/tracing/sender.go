package tracing

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"sync/atomic"

	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// sender counts what becomes of each batch, and logs an outage once. The SDK calls it from one goroutine.
type sender struct {
	sdk.SpanExporter
	logger *slog.Logger

	patience context.Context
	giveUp   context.CancelFunc

	exported, dropped atomic.Uint64
	failing, warned   bool
}

func newSender(otlp sdk.SpanExporter, logger *slog.Logger) *sender {
	s := &sender{SpanExporter: otlp, logger: logger}
	s.patience, s.giveUp = context.WithCancel(context.Background())
	return s
}

// ExportSpans returns no error, which the SDK would print for each batch.
func (s *sender) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.patience, cancel)()
	err := s.patience.Err()
	if err == nil {
		err = s.SpanExporter.ExportSpans(ctx, spans)
	}
	lost, inPart := lostOf(len(spans), err)
	if inPart {
		if !s.warned {
			s.logger.Warn("the collector takes spans only in part, or with a warning; watch ordo_spans_dropped_total", "cause", brief(err))
		}
		s.warned, err = true, nil
	}
	switch {
	case err != nil && !s.failing:
		s.logger.Warn("the collector does not take spans, so they are dropped until it does", "cause", brief(err))
	case err == nil && s.failing:
		s.logger.Info("the collector takes spans again")
	}
	s.failing = err != nil
	s.dropped.Add(uint64(lost))
	s.exported.Add(uint64(len(spans) - lost))
	return nil
}

// partialSuccess matches how the exporter reports an answer that is no failure. It does not export that error's type.
var partialSuccess = regexp.MustCompile(`(?s)OTLP partial success: .*\((\d+) spans rejected\)$`)

// lostOf returns how many of a batch's spans the collector has not taken.
func lostOf(sent int, err error) (lost int, inPart bool) {
	if err == nil {
		return 0, false
	}
	match := partialSuccess.FindStringSubmatch(err.Error())
	if match == nil {
		return sent, false
	}
	lost, _ = strconv.Atoi(match[1]) // too large a number gives the largest
	return min(lost, sent), true
}

// brief cuts an error that may quote the collector's whole answer.
func brief(err error) string { return fmt.Sprintf("%.500s", err) }
