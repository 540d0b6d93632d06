// Package figures turns a snapshot of statistics into Prometheus metrics, so
// that a metric's name, help and value stand on one line.
package figures

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// Figure is one sample. It is a counter if its name ends in _total, and else a gauge.
type Figure struct {
	name, help          string
	value               float64
	labels, labelValues []string
}

// Of returns a figure.
func Of[N int | uint64 | float64](name string, value N, help string) Figure {
	return Figure{name: name, help: help, value: float64(value)}
}

// Flag returns a figure that is 1 or 0.
func Flag(name string, set bool, help string) Figure {
	if set {
		return Of(name, 1, help)
	}
	return Of(name, 0, help)
}

// With adds a label.
func (f Figure) With(label, value string) Figure {
	f.labels, f.labelValues = append([]string{label}, f.labels...), append([]string{value}, f.labelValues...)
	return f
}

// Collector calls read at each scrape, and gives its figures the prefix and labels.
func Collector(prefix string, labels prometheus.Labels, read func() []Figure) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, f := range read() {
			kind := prometheus.GaugeValue
			if strings.HasSuffix(f.name, "_total") {
				kind = prometheus.CounterValue
			}
			desc := prometheus.NewDesc(prefix+f.name, f.help, f.labels, labels)
			metric, err := prometheus.NewConstMetric(desc, kind, f.value, f.labelValues...)
			if err != nil {
				metric = prometheus.NewInvalidMetric(desc, err)
			}
			out <- metric
		}
	})
}
