package show

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
)

// Count returns a number with commas between its thousands.
func Count(n uint64) string { return humanize.Comma(int64(min(n, math.MaxInt64))) }

// Rate is Count for a rate. One below 10 keeps two significant digits, so that a slow key does not read 0.
func Rate(rate float64) string {
	if rate < 10 {
		return fmt.Sprintf("%.2g", rate)
	}
	return Count(uint64(math.Round(rate)))
}

// Share returns a part as a whole percentage, which is 100 only if it is all.
func Share(part, all uint64) string {
	return fmt.Sprintf("%d%%", int(100*float64(min(part, all))/float64(max(all, 1))))
}

// Sparkline draws values as at most width bars, on a scale from zero. A bar for
// several values shows the greatest, and only zero gets the lowest bar.
func Sparkline(values []float32, width int) string {
	heights := []rune("▁▂▃▄▅▆▇█")
	bars := make([]rune, min(width, len(values)))
	for i := range bars {
		bars[i] = heights[0]
		if value := slices.Max(values[i*len(values)/len(bars) : (i+1)*len(values)/len(bars)]); value > 0 {
			bars[i] = heights[int(math.Ceil(float64(value/slices.Max(values))*float64(len(heights)-1)))]
		}
	}
	return string(bars)
}
