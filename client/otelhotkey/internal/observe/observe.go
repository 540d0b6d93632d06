// Package observe turns the SDK's metrics into OpenTelemetry's instruments.
package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hotkey/hotkey/client/internal/metrics"
)

// Scope is the name of the instrumentation.
const Scope = "github.com/hotkey/hotkey/client/otelhotkey"

// Register has a group read at each collection.
func Register(provider metric.MeterProvider, group metrics.Group, common []attribute.KeyValue) (metric.Registration, error) {
	meter, instruments := provider.Meter(Scope), map[string]metric.Observable{}
	for _, m := range group.Read() {
		name, counter := strings.CutSuffix("hotkey."+group.Subject+"."+m.Name, "_total")
		var err error
		if counter {
			instruments[m.Name], err = meter.Float64ObservableCounter(name, metric.WithDescription(m.Help))
		} else {
			instruments[m.Name], err = meter.Float64ObservableGauge(name, metric.WithDescription(m.Help))
		}
		if err != nil {
			return nil, fmt.Errorf("hotkey: the instrument %s: %w", name, err)
		}
	}
	common = append(attributes(group.Labels), common...)
	return meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		for _, m := range group.Read() {
			observer.ObserveFloat64(instruments[m.Name].(metric.Float64Observable), m.Value, metric.WithAttributes(append(attributes(m.Labels), common...)...))
		}
		return nil
	}, slices.Collect(maps.Values(instruments))...)
}

func attributes(labels map[string]string) (list []attribute.KeyValue) {
	for label, value := range labels {
		list = append(list, attribute.String(label, value))
	}
	return list
}
