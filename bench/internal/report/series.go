package report

import (
	"math"
	"slices"
	"time"
)

// Series is the samples of one figure.
type Series []float64

// Add appends a sample.
func (s *Series) Add(x float64) { *s = append(*s, x) }

// AddTime appends a duration as a number of units.
func (s *Series) AddTime(d, unit time.Duration) { s.Add(float64(d) / float64(unit)) }

// Median returns the middle sample, or the mean of the middle two.
func (s Series) Median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// P99 returns the lowest sample that 99% of the samples do not exceed.
func (s Series) P99() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(s))[(99*len(s)+99)/100-1]
}
