// Package tracing exports the engine's spans by OTLP over HTTP, through the
// OpenTelemetry SDK.
//
// Invariants:
//   - Whoever records a span only puts it in a bounded queue, and never waits.
//   - Each recorded span is in the end counted as exported or as dropped.
//   - It sets none of OpenTelemetry's globals, which belong to a program that embeds Ordo.
package tracing

import (
	"context"
	"encoding/binary"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/version"
)

// QueueSize is how many spans may wait for the SDK, whose own queue and batch come on top.
const QueueSize = 16384

// Options configure an Exporter.
type Options struct {
	// URL is the whole address to post spans to. There is no default.
	URL string
	// Headers, unless nil, replace those of OTEL_EXPORTER_OTLP_HEADERS.
	Headers     map[string]string
	SampleRatio float64
	Logger      *slog.Logger
}

// Exporter is an engine.Tracer. It is safe for any number of goroutines.
type Exporter struct {
	sampler  sdk.Sampler
	provider *sdk.TracerProvider
	sender   *sender

	queue            chan *engine.Span
	closing, drained chan struct{}
	overflowed       atomic.Bool
}

// Start does not wait for the collector, which need not be there yet.
func Start(options Options) (*Exporter, error) {
	if options.URL == "" {
		return nil, problem.New(problem.Internal, "spans cannot be exported to no address")
	}
	how := []otlptracehttp.Option{
		otlptracehttp.WithEndpointURL(options.URL),
		// Briefly, since newer spans are dropped meanwhile.
		otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: true, InitialInterval: time.Second / 4, MaxInterval: time.Second, MaxElapsedTime: 3 * time.Second}),
	}
	if !strings.HasPrefix(strings.ToLower(options.URL), "https:") {
		how = append(how, otlptracehttp.WithTLSClientConfig(nil)) // or a certificate that a variable names for other programs would be refused
	}
	if options.Headers != nil {
		how = append(how, otlptracehttp.WithHeaders(options.Headers))
	}
	otlp, err := otlptracehttp.New(context.Background(), how...)
	if err != nil {
		return nil, problem.New(problem.Usage, "spans cannot be exported: %w", err).Fix("check tracing.otlp-endpoint and the OTEL_ variables")
	}
	service, err := resource.New(context.Background(), resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "ordo"), attribute.String("service.version", version.String())), resource.WithFromEnv())
	if err != nil {
		options.Logger.Warn("part of OTEL_RESOURCE_ATTRIBUTES is left out", "cause", err)
	}
	e := &Exporter{
		sampler: sdk.TraceIDRatioBased(options.SampleRatio), sender: newSender(otlp, options.Logger),
		queue: make(chan *engine.Span, QueueSize), closing: make(chan struct{}), drained: make(chan struct{}),
	}
	// Blocking leaves all dropping to Record, which counts it.
	e.provider = sdk.NewTracerProvider(sdk.WithBatcher(e.sender, sdk.WithBlocking()),
		sdk.WithResource(service), sdk.WithSampler(sdk.AlwaysSample()), sdk.WithIDGenerator(givenIDs{}))
	go e.drain(e.provider.Tracer("github.com/ordo-bus/ordo", trace.WithInstrumentationVersion(version.String())))
	return e, nil
}

// Samples is that of engine.Tracer. The sampler goes by the id's second half, which in a UUID begins
// with fixed bits, and in a counter with zeros. So it is given a hash.
func (e *Exporter) Samples(traceID string) bool {
	id := traceIDOf(traceID)
	binary.BigEndian.PutUint64(id[8:], xxhash.Sum64(id[:]))
	return e.sampler.ShouldSample(sdk.SamplingParameters{ParentContext: context.Background(), TraceID: id}).Decision == sdk.RecordAndSample
}

// Record is that of engine.Tracer. It drops the span if the queue is full.
func (e *Exporter) Record(span *engine.Span) {
	select {
	case e.queue <- span:
	default:
		if e.sender.dropped.Add(1); e.overflowed.CompareAndSwap(false, true) {
			e.sender.logger.Warn("spans are made faster than they can be exported, so some are dropped; lower tracing.sample-ratio, and watch ordo_spans_dropped_total")
		}
	}
}

func (e *Exporter) drain(tracer trace.Tracer) {
	defer close(e.drained)
	for {
		select {
		case span := <-e.queue:
			replay(tracer, span)
		case <-e.closing:
			for range len(e.queue) {
				replay(tracer, <-e.queue)
			}
			return
		}
	}
}

// Counts returns how many spans the collector has taken, and how many were lost.
func (e *Exporter) Counts() (exported, dropped uint64) {
	return e.sender.exported.Load(), e.sender.dropped.Load()
}

// Close exports what has been recorded, and drops what is left once ctx ends. Call it once.
func (e *Exporter) Close(ctx context.Context) {
	defer e.sender.giveUp()
	defer context.AfterFunc(ctx, e.sender.giveUp)()
	close(e.closing)
	<-e.drained
	_ = e.provider.Shutdown(context.WithoutCancel(ctx)) // the sender reports its own failures, and heeds ctx
}
