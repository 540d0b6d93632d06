// Package oteltier shows a Redis tier's statistics to OpenTelemetry.
package oteltier

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hotkey/hotkey/client/internal/metrics/tiermetrics"
	"github.com/hotkey/hotkey/client/otelhotkey/internal/observe"
	"github.com/hotkey/hotkey/client/redistier"
)

// Observe reports a tier's statistics, with name as its attribute "tier", until the registration is ended.
func Observe[V any](provider metric.MeterProvider, name string, tier *redistier.Tier[V], attributes ...attribute.KeyValue) (metric.Registration, error) {
	return observe.Register(provider, tiermetrics.Of(name, tier), attributes)
}
