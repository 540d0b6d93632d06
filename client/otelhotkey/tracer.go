// Package otelhotkey shows a client's loads and statistics to OpenTelemetry. It adds nothing to a hit.
//
//	c, err := client.New(client.Config{App: "shop", Nodes: nodes, Tracer: otelhotkey.Tracer{}})
//	_, err = otelhotkey.ObserveClient(otel.GetMeterProvider(), c)
//
// The metrics of a Redis tier are in oteltier, so that this package needs no Redis.
package otelhotkey

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/otelhotkey/internal/observe"
	"github.com/hotkey/hotkey/internal/show"
)

// maxRecordedKeys bounds the size of a batch's span.
const maxRecordedKeys = 16

// Tracer is a client.Tracer that makes a span of each load. The span is a child of
// the read that began it, and is linked with every read that waits for it.
type Tracer struct {
	// Provider defaults to the global one.
	Provider trace.TracerProvider
	// RecordKeys puts keys in spans, and the text of errors, which may quote them.
	// It is off by default, because keys can be secrets.
	RecordKeys bool
}

// StartLoad gives the load its span, and nothing else of the caller: not its baggage either.
func (t Tracer) StartLoad(ctx, caller context.Context, load client.LoadInfo) (context.Context, client.LoadTrace) {
	if t.Provider == nil {
		t.Provider = otel.GetTracerProvider()
	}
	attributes := []attribute.KeyValue{
		attribute.String("hotkey.cache.prefix", show.Key(load.Prefix)),
		attribute.String("hotkey.load.cause", string(load.Cause)),
		attribute.Int("hotkey.load.key_count", len(load.Keys)),
	}
	if t.RecordKeys {
		keys := make([]string, min(len(load.Keys), maxRecordedKeys))
		for i := range keys {
			keys[i] = show.Key(load.Keys[i]) // an exporter refuses a whole batch for text that is not UTF-8
		}
		attributes = append(attributes, attribute.StringSlice("hotkey.load.keys", keys))
	}
	ctx = trace.ContextWithSpanContext(ctx, trace.SpanContextFromContext(caller))
	ctx, span := t.Provider.Tracer(observe.Scope).Start(ctx, "hotkey.load", trace.WithAttributes(attributes...))
	traced := &loadSpan{span: span, recordErrors: t.RecordKeys}
	traced.Join(caller)
	return ctx, traced
}

type loadSpan struct {
	span         trace.Span
	recordErrors bool
	joined       sync.Map // by trace.SpanID
}

// Join links both ways, so that a request's trace shows the load that it waited for.
func (l *loadSpan) Join(caller context.Context) {
	reader := trace.SpanFromContext(caller)
	if !reader.SpanContext().IsValid() {
		return
	}
	if _, known := l.joined.LoadOrStore(reader.SpanContext().SpanID(), nil); !known {
		l.span.AddLink(trace.Link{SpanContext: reader.SpanContext()})
		reader.AddLink(trace.Link{SpanContext: l.span.SpanContext()})
	}
}

func (l *loadSpan) End(answers []client.Answer) {
	defer l.span.End()
	if !l.span.IsRecording() {
		return
	}
	sources, notFound := map[string]int{}, 0
	var failure error
	for _, answer := range answers {
		if sources[answer.Source]++; errors.Is(answer.Err, client.ErrNotFound) {
			notFound++
		} else if failure == nil {
			failure = answer.Err
		}
	}
	source := answers[0].Source
	if len(sources) > 1 {
		source = "mixed"
		for name, keys := range sources {
			l.span.SetAttributes(attribute.Int("hotkey.load.key_count."+name, keys))
		}
	}
	l.span.SetAttributes(attribute.String("hotkey.load.source", source), attribute.Int("hotkey.load.not_found", notFound))
	if failure != nil {
		l.fail(failure)
	}
}

func (l *loadSpan) fail(err error) {
	kind, text := fmt.Sprintf("%T", err), ""
	if errors.Is(err, context.DeadlineExceeded) {
		kind = "timeout"
	} else if errors.Is(err, context.Canceled) {
		kind = "cancelled"
	}
	if l.recordErrors {
		text = strings.ToValidUTF8(err.Error(), "?")
	}
	l.span.SetAttributes(attribute.String("error.type", kind))
	l.span.SetStatus(codes.Error, text)
}
