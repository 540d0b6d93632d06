package detector

import (
	"cmp"
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"time"
)

// MaxHeavy caps a panel's keys that are heavy by writes, and again those by bytes.
const MaxHeavy = 1000

// Panel judges one app's keys by every measure. Beside the detector of reads it has
// one for writes and one for bytes, whose hot keys are called heavy. The three share
// the app's part of the table. The caller must serialise all methods.
type Panel struct {
	by [Measures]*Detector
}

// NewPanel returns a panel around the detector of an app's reads. The caller goes on
// driving that one, and the panel only looks at it.
func NewPanel(reads *Detector) *Panel {
	p := &Panel{}
	p.by[Reads] = reads
	for m := Writes; m < Measures; m++ {
		p.by[m] = &Detector{table: reads.table, maxHot: MaxHeavy}
		p.by[m].rules.Store(reads.Rules())
	}
	p.FollowRules(0)
	return p
}

// Reads returns the detector of reads.
func (p *Panel) Reads() *Detector { return p.by[Reads] }

func (p *Panel) heavy() []*Detector { return p.by[Writes:] }

// unit is what 1 stands for in a window. Bytes are counted so coarsely that a
// bucket has room for hundreds of times the threshold.
func unit(m Measure, rule *Rule) uint64 {
	if m != Bytes {
		return 1
	}
	return 1 << max(0, bits.Len64(rule.ThresholdOf(Bytes))-23)
}

// FollowRules takes up the rules that the detector of reads has been given.
func (p *Panel) FollowRules(now time.Duration) {
	reads := p.Reads()
	for m := Writes; m < Measures; m++ {
		d := p.by[m]
		d.tenant = reads.tenant
		d.tenant.salt ^= maphash.Comparable(reads.table.seed, m)
		for _, rule := range reads.Rules().list {
			if size := unit(m, &rule); size != unit(m, &builtIn) { // counts in another unit are of no use
				d.tenant.salt ^= maphash.String(reads.table.seed, rule.Selector()) * (size<<1 | 1)
			}
		}
		d.SetRules(now, reads.Rules().mapThresholds(func(rule *Rule) uint32 {
			return uint32((rule.ThresholdOf(m)-1)/unit(m, rule) + 1)
		}))
	}
}

// Add counts a report's writes and bytes, and judges its keys. It passes over the
// bytes of keys that would turn hot before they turn heavy, until they are known.
func (p *Panel) Add(now time.Duration, report []Usage) {
	var writes, bytes []Access
	for _, usage := range report {
		if usage.Writes > 0 {
			writes = append(writes, Access{usage.Key, usage.Writes})
		}
		if usage.Bytes == 0 {
			continue
		}
		rule := p.Reads().Rules().Match(usage.Key)
		if rule.Large(uint32(min(usage.Bytes, math.MaxUint32))) || p.Knows(usage.Key) {
			units := math.Round(float64(usage.Bytes) / float64(unit(Bytes, rule)))
			bytes = append(bytes, Access{usage.Key, uint32(min(units, math.MaxUint32))})
		}
	}
	for m, accesses := range [Measures][]Access{Writes: writes, Bytes: bytes} {
		if len(accesses) > 0 {
			p.by[m].Add(now, accesses)
		}
	}
}

// Sweep is Detector.Sweep for the heavy keys.
func (p *Panel) Sweep(now time.Duration) {
	for _, d := range p.heavy() {
		d.Sweep(now)
	}
}

// Release is Detector.Release for the heavy keys.
func (p *Panel) Release(foreign func(key string) bool) {
	for _, d := range p.heavy() {
		d.Release(foreign)
	}
}

// Knows reports whether a key is hot, heavy, or listed as close to a threshold.
func (p *Panel) Knows(key string) bool { return p.Name(key) != "" }

// Name returns the panel's own copy of a key that it knows, and else "".
func (p *Panel) Name(key string) string {
	for _, d := range p.by {
		if t := cmp.Or(d.find(key), d.warm.byKey[key]); t != nil {
			return t.key
		}
	}
	return ""
}

// Earned returns until when each measure keeps a key hot or heavy.
func (p *Panel) Earned(key string) (until [Measures]time.Duration) {
	for m, d := range p.by {
		until[m] = d.Earned(key)
	}
	return until
}

// Heavy yields the keys that are heavy and not hot, each once.
func (p *Panel) Heavy() iter.Seq[string] {
	return func(yield func(string) bool) {
		for m := Writes; m < Measures; m++ {
			for key := range p.by[m].Hot() {
				if !p.Reads().IsHot(key) && (m == Writes || !p.by[Writes].IsHot(key)) && !yield(key) {
					return
				}
			}
		}
	}
}

// Reading is one measure of one key.
type Reading struct {
	Sum uint64 // of the window
	// Rate is for a second, over the last fifth of the window or so. LastSecond follows a rise sooner.
	Rate, LastSecond float64
}

// Read returns a measure of any key.
func (p *Panel) Read(now time.Duration, m Measure, key string) Reading {
	rule := p.Reads().Rules().Match(key)
	w, size := p.by[m].windowOf(now, key, rule), unit(m, rule)
	return Reading{Sum: w.sum() * size, Rate: w.rate(now) * float64(size), LastSecond: w.lastSecond(now) * float64(size)}
}
