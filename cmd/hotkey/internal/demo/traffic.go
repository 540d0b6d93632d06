package demo

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

const (
	products     = 5000
	browsingRate = 300 // reads a second, over the whole catalogue
	// maxCatchUp keeps a pause of the process from ending in a burst.
	maxCatchUp = 250 * time.Millisecond
)

// wave is a rush on one product. It rises to its peak, stays, and falls as it rose.
type wave struct {
	key               string
	start, rise, stay time.Duration
	peak              float64 // reads a second
}

// newFashion returns a random wave. Some are too small to turn hot.
func newFashion(start time.Duration) wave {
	size := rand.Float64()
	return wave{
		key: productKey(100 + rand.Uint64N(products-100)), start: start,
		rise: 2*time.Second + rand.N(6*time.Second), stay: 5*time.Second + rand.N(20*time.Second),
		peak: 60 + 900*size*size,
	}
}

func (w wave) end() time.Duration { return w.start + 2*w.rise + w.stay }

func (w wave) rate(now time.Duration) float64 {
	fromEdge := max(0, min(now-w.start, w.end()-now, w.rise))
	return w.peak * float64(fromEdge) / float64(w.rise)
}

// traffic is steady browsing, with waves on top.
type traffic struct {
	browsing *rand.Zipf
	waves    []wave
	until    time.Duration
}

func newTraffic() *traffic {
	return &traffic{browsing: rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 10, products-1)}
}

func (t *traffic) add(w wave) {
	t.waves = append(slices.DeleteFunc(t.waves, func(old wave) bool { return old.end() < t.until }), w)
}

// readsUntil returns the keys that were read since its last call.
func (t *traffic) readsUntil(now time.Duration) (keys []string) {
	seconds := min(now-t.until, maxCatchUp).Seconds()
	t.until = now
	// Rounding at random keeps low rates right on average.
	reads := func(rate float64) int { return int(rate*seconds + rand.Float64()) }
	for range reads(browsingRate) {
		keys = append(keys, productKey(1+t.browsing.Uint64()))
	}
	for _, w := range t.waves {
		keys = append(keys, slices.Repeat([]string{w.key}, reads(w.rate(now)))...)
	}
	return keys
}

func productKey(id uint64) string { return prefix + strconv.FormatUint(id, 10) }
