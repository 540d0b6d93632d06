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

// action is what a visitor does with a key.
type action int

const (
	readPrice action = iota
	readPage
	countStock
	takeStock
	checkOut
)

// visit is one request to the shop.
type visit struct {
	action action
	key    string
}

// wave is a rush of like visits. It rises to its peak, stays, and falls.
type wave struct {
	visit
	start, rise, stay, fall time.Duration
	peak                    float64 // visits a second
}

// newFashion returns a random wave. Some are too small to turn hot.
func newFashion(start time.Duration) wave {
	size := rand.Float64()
	return wave{
		visit: visit{readPrice, productKey(100 + rand.Uint64N(products-100))}, start: start,
		rise: 2*time.Second + rand.N(6*time.Second), stay: 5*time.Second + rand.N(20*time.Second), fall: 2*time.Second + rand.N(6*time.Second),
		peak: 50 + 550*size*size,
	}
}

func (w wave) end() time.Duration { return w.start + w.rise + w.stay + w.fall }

func (w wave) rate(now time.Duration) float64 {
	rising, falling := float64(now-w.start)/float64(w.rise), float64(w.end()-now)/float64(w.fall)
	return w.peak * max(0, min(rising, 1, falling))
}

// traffic is steady browsing, with waves on top.
type traffic struct {
	browsing *rand.Zipf
	waves    []wave
	until    time.Duration
}

func newTraffic() *traffic {
	return &traffic{browsing: rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 10, products-1), waves: saleWaves()}
}

func (t *traffic) add(w wave) {
	t.waves = append(slices.DeleteFunc(t.waves, func(old wave) bool { return old.end() < t.until }), w)
}

// visitsUntil returns the visits since its last call.
func (t *traffic) visitsUntil(now time.Duration) (visits []visit) {
	seconds := min(now-t.until, maxCatchUp).Seconds()
	t.until = now
	// Rounding at random keeps low rates right on average.
	number := func(rate float64) int { return int(rate*seconds + rand.Float64()) }
	for range number(browsingRate) {
		visits = append(visits, visit{readPrice, productKey(1 + t.browsing.Uint64())})
	}
	for _, w := range t.waves {
		visits = append(visits, slices.Repeat([]visit{w.visit}, number(w.rate(now)))...)
	}
	return visits
}

func productKey(id uint64) string { return prefix + strconv.FormatUint(id, 10) }
