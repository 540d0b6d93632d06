package detector

import (
	"iter"
	"maps"
	"time"
)

// Status is what a detector knows about a key.
type Status struct {
	Key         string
	Rule        *Rule
	Count       uint64  // the window's sum
	Rate        float64 // recent reads a second
	Hot, Pinned bool
	// For a hot key: when it turned hot, and when it cools without reads or a pin.
	Since, Until time.Duration
}

// IsHot reports whether a key is hot.
func (d *Detector) IsHot(key string) bool { return d.find(key) != nil }

// IsPinned reports whether a key is pinned.
func (d *Detector) IsPinned(key string) bool { return d.pinned[key] != nil }

func (d *Detector) find(key string) *tracked {
	if t := d.hot.byKey[key]; t != nil {
		return t
	}
	return d.pinned[key]
}

// Earned returns until when a key's own counts keep it hot. It is 0 for a key that
// is not hot, and may have passed for one that is pinned.
func (d *Detector) Earned(key string) time.Duration {
	if t := d.find(key); t != nil {
		return t.until
	}
	return 0
}

// Len returns how many keys are hot.
func (d *Detector) Len() int { return d.hot.len() + len(d.pinned) }

// Hot yields the hot keys, in no order.
func (d *Detector) Hot() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, set := range []map[string]*tracked{d.hot.byKey, d.pinned} {
			for key := range set {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// Warm yields the busiest keys that are at half their threshold or more, yet not hot.
func (d *Detector) Warm() iter.Seq[string] { return maps.Keys(d.warm.byKey) }

// Status describes any key.
func (d *Detector) Status(now time.Duration, key string) Status {
	rule := d.Rules().Match(key)
	w := d.windowOf(now, key, rule)
	status := Status{Key: key, Rule: rule, Count: w.sum(), Rate: w.rate(now), Pinned: d.IsPinned(key)}
	if t := d.find(key); t != nil {
		status.Hot, status.Since, status.Until = true, t.since, t.until
	}
	return status
}

// Evicting reports whether a key's count may be too low, because the table is
// full and has dropped counts of this app within the key's window.
func (d *Detector) Evicting(now time.Duration, key string) bool {
	return d.table.lastEviction(d.tenant, key) > now-d.Rules().Match(key).Window
}
