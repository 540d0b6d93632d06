package otelhotkey_test

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/bloom"
	"github.com/hotkey/hotkey/client/otelhotkey"
	"github.com/hotkey/hotkey/client/otelhotkey/oteltier"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

type service struct {
	*client.Cache[int]
	client   *client.Client
	tracer   trace.Tracer
	recorder *tracetest.SpanRecorder
}

func one(context.Context, string) (int, error) { return 1, nil }

// start makes a service in which only the key "hot" turns hot, at its first read.
func start(t testing.TB, recordKeys bool, config client.CacheConfig[int]) service {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	c, cache := open(t, otelhotkey.Tracer{Provider: provider, RecordKeys: recordKeys}, config)
	return service{cache, c, provider.Tracer("test"), recorder}
}

func open(t testing.TB, tracer client.Tracer, config client.CacheConfig[int]) (*client.Client, *client.Cache[int]) {
	c, err := client.New(client.Config{App: "shop", Standalone: true, Tracer: tracer, Rules: []client.Rule{{Key: "hot", Threshold: 1, Hold: time.Hour}}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	cache, err := client.NewCache(c, config)
	require.NoError(t, err)
	return c, cache
}

func (s service) loads() (spans []sdktrace.ReadOnlySpan) {
	for _, span := range s.recorder.Ended() {
		if span.Name() == "hotkey.load" {
			spans = append(spans, span)
		}
	}
	return spans
}

func attributes(span sdktrace.ReadOnlySpan) map[string]any {
	all := map[string]any{}
	for _, a := range span.Attributes() {
		all[string(a.Key)] = a.Value.AsInterface()
	}
	return all
}

func linked(span sdktrace.ReadOnlySpan) (ids []trace.SpanID) {
	for _, link := range span.Links() {
		ids = append(ids, link.SpanContext.SpanID())
	}
	return ids
}

func TestASharedLoadIsOneSpanLinkedWithAllItsCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inLoader context.Context
		s := start(t, false, client.CacheConfig[int]{Load: func(ctx context.Context, _ string) (int, error) {
			inLoader = ctx
			time.Sleep(time.Second)
			return 1, nil
		}})
		tenant, err := baggage.Parse("tenant=acme")
		require.NoError(t, err)
		var callers []trace.SpanID
		var spans []trace.Span
		var readers sync.WaitGroup
		for _, patience := range []time.Duration{time.Hour, time.Millisecond, time.Hour} {
			ctx, span := s.tracer.Start(baggage.ContextWithBaggage(t.Context(), tenant), "request")
			callers, spans = append(callers, span.SpanContext().SpanID()), append(spans, span)
			readers.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, patience)
				defer cancel()
				_, _ = s.Get(ctx, "key")
			})
			synctest.Wait()
		}
		readers.Wait()

		require.Len(t, s.loads(), 1)
		load := s.loads()[0]
		require.Equal(t, callers[0], load.Parent().SpanID())
		require.Equal(t, callers, linked(load))
		for _, span := range spans {
			require.Equal(t, []trace.SpanID{load.SpanContext().SpanID()}, linked(span.(sdktrace.ReadOnlySpan)))
		}
		require.Equal(t, load.SpanContext(), trace.SpanContextFromContext(inLoader))
		require.Zero(t, baggage.FromContext(inLoader).Len())
	})
}

func TestFillsAndRefreshesHaveSpansOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, false, client.CacheConfig[int]{Load: one, TTL: time.Minute, ServeStale: time.Minute})
		s.client.Observe("hot")
		time.Sleep(time.Minute)
		ctx, _ := s.tracer.Start(t.Context(), "request")
		_, err := s.Get(ctx, "hot")
		require.NoError(t, err)
		synctest.Wait()
		require.Len(t, s.loads(), 2)
		for i, cause := range []string{"fill", "refresh"} {
			require.Equal(t, cause, attributes(s.loads()[i])["hotkey.load.cause"])
			require.False(t, s.loads()[i].Parent().IsValid())
		}
	})
}

func newTier(t *testing.T) *redistier.Tier[int] {
	tier, err := redistier.New[int](redistest.Start(t).Client(), redistier.Config{Namespace: "shop", Timeout: time.Minute})
	require.NoError(t, err)
	return tier
}

func TestASpanSaysWhichTierAnswered(t *testing.T) {
	filter, err := bloom.New[int](bloom.Config{Capacity: 100})
	require.NoError(t, err)
	require.NoError(t, filter.Rebuild(t.Context(), func(_ context.Context, add func(string)) error { add("a"); add("b"); return nil }))
	s := start(t, false, client.CacheConfig[int]{Load: one, Tiers: []client.Tier[int]{filter, newTier(t)}})
	for _, keys := range [][]string{{"a"}, {"a"}, {"absent"}, {"a", "b", "absent"}} {
		_, err := s.GetMany(t.Context(), keys)
		require.NoError(t, err)
	}
	for i, source := range []string{"origin", "redistier.Tier", "bloom.Filter"} {
		require.Equal(t, source, attributes(s.loads()[i])["hotkey.load.source"])
		require.Equal(t, codes.Unset, s.loads()[i].Status().Code)
	}
	require.Equal(t, map[string]any{
		"hotkey.cache.prefix": `""`, "hotkey.load.cause": "read", "hotkey.load.source": "mixed", "hotkey.load.not_found": int64(1), "hotkey.load.key_count": int64(3),
		"hotkey.load.key_count.origin": int64(1), "hotkey.load.key_count.redistier.Tier": int64(1), "hotkey.load.key_count.bloom.Filter": int64(1),
	}, attributes(s.loads()[3]))
}

func TestKeysStayOutOfSpansUnlessAskedFor(t *testing.T) {
	for _, record := range []bool{false, true} {
		s := start(t, record, client.CacheConfig[int]{Load: func(_ context.Context, key string) (int, error) { return 0, fmt.Errorf("no luck with %s", key) }})
		_, err := s.Get(t.Context(), "s3cret\xff")
		require.Error(t, err)
		load := s.loads()[0]
		require.Equal(t, codes.Error, load.Status().Code)
		if record {
			require.Equal(t, []string{`"s3cret\xff"`}, attributes(load)["hotkey.load.keys"])
			require.Equal(t, "no luck with s3cret?", load.Status().Description)
		} else {
			require.NotContains(t, fmt.Sprint(attributes(load), load.Status(), load.Events()), "s3cret")
		}
	}
}

type panickingTier struct{ client.Tier[int] }

func (panickingTier) Fetch(context.Context, []client.Request, client.Fetch[int]) []client.Result[int] {
	panic("a bug")
}

func (panickingTier) Clear(context.Context, string) error { return nil }

func TestAPanicEndsTheSpan(t *testing.T) {
	s := start(t, false, client.CacheConfig[int]{Load: one, Tiers: []client.Tier[int]{panickingTier{}}})
	_, err := s.Get(t.Context(), "key")
	require.ErrorContains(t, err, "a bug")
	require.Equal(t, codes.Error, s.loads()[0].Status().Code)
}

func TestAHitHasNoSpanAndAllocatesNothing(t *testing.T) {
	s := start(t, false, client.CacheConfig[int]{Load: one, TTL: time.Hour, FillOnRead: true})
	ctx, _ := s.tracer.Start(t.Context(), "request")
	require.Zero(t, testing.AllocsPerRun(1000, func() { _, _ = s.Get(ctx, "hot") }))
	require.Len(t, s.loads(), 1)
}

func BenchmarkHit(b *testing.B) {
	for _, name := range []string{"plain", "traced"} {
		b.Run(name, func(b *testing.B) {
			provider := sdktrace.NewTracerProvider()
			tracers := map[string]client.Tracer{"traced": otelhotkey.Tracer{Provider: provider}}
			_, cache := open(b, tracers[name], client.CacheConfig[int]{Load: one, TTL: time.Hour})
			ctx, _ := provider.Tracer("test").Start(b.Context(), "request")
			b.ReportAllocs()
			for b.Loop() {
				_, _ = cache.Get(ctx, "hot")
			}
		})
	}
}

func TestMetricsFollowTheStats(t *testing.T) {
	tier := newTier(t)
	c, cache := open(t, nil, client.CacheConfig[int]{Load: one, TTL: time.Hour, FillOnRead: true, Tiers: []client.Tier[int]{tier}})
	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	registration, err := otelhotkey.ObserveClient(provider, c, attribute.String("app", "shop"))
	require.NoError(t, err)
	_, err = otelhotkey.ObserveCache(provider, "products", cache)
	require.NoError(t, err)
	_, err = oteltier.Observe(provider, "shared", tier)
	require.NoError(t, err)
	for range 3 {
		_, err := cache.Get(t.Context(), "hot")
		require.NoError(t, err)
	}
	require.Subset(t, collect(t, reader), map[string]float64{
		"counter hotkey.client.hits app=shop": 2, "gauge hotkey.client.hot_keys app=shop": 1, "counter hotkey.cache.loads cache=products": 1,
		"counter hotkey.tier.misses tier=shared": 1, "gauge hotkey.tier.breaker_state state=closed,tier=shared": 1, "gauge hotkey.tier.breaker_state state=open,tier=shared": 0,
	})
	require.NoError(t, registration.Unregister())
	require.NotContains(t, collect(t, reader), "gauge hotkey.client.hot_keys app=shop")
}

func collect(t *testing.T, reader sdkmetric.Reader) map[string]float64 {
	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &collected))
	values := map[string]float64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		gauge, _ := m.Data.(metricdata.Gauge[float64])
		sum, _ := m.Data.(metricdata.Sum[float64])
		for kind, points := range map[string][]metricdata.DataPoint[float64]{"gauge": gauge.DataPoints, "counter": sum.DataPoints} {
			for _, point := range points {
				values[kind+" "+m.Name+" "+point.Attributes.Encoded(attribute.DefaultEncoder())] = point.Value
			}
		}
	}
	return values
}

func TestImportsNoRedisPrometheusOrExporter(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "otel/trace")
	for _, forbidden := range []string{"redis", "prometheus", "otel/sdk"} {
		require.NotContains(t, string(packages), forbidden)
	}
}
