// Package detector decides which keys are hot.
//
// It does no I/O, reads no clock and starts no goroutine. Time is an argument:
// the time since any fixed start, never negative. So nodes, standalone clients
// and the replay of a trace all run the same code.
package detector

import (
	"strings"
	"sync/atomic"
	"time"
)

// DefaultMaxHot is the default cap on an app's hot keys.
const DefaultMaxHot = 10_000

// maxWarm caps the keys that are listed as close to their threshold.
const maxWarm = 100

// Access is some reads of one key.
type Access struct {
	Key   string
	Count uint32
}

// Change is a key turning hot or cooling.
type Change struct {
	Key string
	Hot bool
}

// Detector finds the hot keys of one app. Count and Rules may be called at any
// time from any goroutine; the caller must serialise all other methods.
type Detector struct {
	table  *Table
	tenant tenant
	rules  atomic.Pointer[Rules]
	maxHot int
	// A key is in at most one of these three. Pins are outside the cap.
	hot, warm ranking
	pinned    map[string]*tracked
}

// New returns a detector that counts in table. Detectors of different apps can
// share a table, never see each other's counts, and each have a fair part of it.
func New(table *Table, app string, rules *Rules) *Detector {
	d := &Detector{
		table:  table,
		tenant: table.enrol(app),
		maxHot: DefaultMaxHot,
		pinned: map[string]*tracked{},
	}
	d.rules.Store(rules)
	return d
}

// Rules returns the rules in force.
func (d *Detector) Rules() *Rules { return d.rules.Load() }

// SetRules replaces the rules. Counts are kept, except where a key's window
// changes its length. Hot keys stay for at most their new window and hold.
func (d *Detector) SetRules(now time.Duration, rules *Rules) []Change {
	old := d.rules.Swap(rules)
	for key := range d.Hot() {
		t, rule := d.find(key), rules.Match(key)
		if rule.Mode == ModeIgnore {
			t.until = now
		} else if now < t.until { // a pinned key may have earned no hold
			t.until = min(t.until+rule.Hold-old.Match(key).Hold, now+rule.Window+rule.Hold)
		}
	}
	d.hot.due = now // holds may have shortened
	return d.Sweep(now)
}

// SetMaxHot caps the hot set. At the cap, a hotter key displaces the coolest.
// A set that is over a new cap shrinks as its keys cool.
func (d *Detector) SetMaxHot(keys int) { d.maxHot = keys }

// Add counts a report and judges its keys.
func (d *Detector) Add(now time.Duration, report []Access) []Change {
	return d.Judge(now, d.Count(now, report, nil))
}

// Count is the first half of Add, and the part that can run in parallel.
// It appends the few keys that Judge needs to see.
func (d *Detector) Count(now time.Duration, report []Access, sightings []Sighting) []Sighting {
	return d.table.add(now, d.tenant, d.Rules(), report, sightings)
}

// Judge is the second half of Add, with the same now. It keeps no reference to
// the report's memory.
func (d *Detector) Judge(now time.Duration, sightings []Sighting) (changes []Change) {
	rules := d.Rules()
	for i := range sightings {
		changes = d.judge(now, sightings[i].Key, &sightings[i].window, rules.Match(sightings[i].Key), changes)
	}
	return changes
}

func (d *Detector) judge(now time.Duration, key string, w *window, rule *Rule, changes []Change) []Change {
	if rule.Mode == ModeIgnore {
		return changes
	}
	rate := float64(w.sum()) / rule.Window.Seconds()
	var until time.Duration
	falls, reached := w.fallsBelow(now, rule.Threshold)
	if reached {
		until = falls + rule.Hold
	}
	if t := d.pinned[key]; t != nil {
		t.rate, t.until = rate, max(t.until, until)
		return changes
	}
	if t := d.hot.byKey[key]; t != nil {
		t.until = max(t.until, until)
		d.hot.rerate(t, rate)
		return changes
	}
	if reached {
		if changes, ok := d.makeRoom(rate, changes); ok {
			return append(changes, d.heat(now, key, rate, until))
		}
	}
	if t := d.warm.byKey[key]; t != nil {
		d.warm.rerate(t, rate)
	} else if 2*w.sum() < uint64(rule.Threshold) { // it is only followed
		return changes
	} else if _, ok := d.warm.makeRoom(maxWarm, rate); ok {
		d.warm.add(&tracked{key: strings.Clone(key), rate: rate})
	}
	return changes
}

// makeRoom reports whether the hot set takes a key of that rate, and appends the one it displaces.
func (d *Detector) makeRoom(rate float64, changes []Change) ([]Change, bool) {
	displaced, ok := d.hot.makeRoom(d.maxHot, rate)
	if displaced != nil {
		changes = append(changes, Change{displaced.key, false})
	}
	return changes, ok
}

func (d *Detector) heat(now time.Duration, key string, rate float64, until time.Duration) Change {
	d.warm.remove(key)
	t := &tracked{key: strings.Clone(key), rate: rate, since: now, until: until}
	d.hot.add(t)
	return Change{t.key, true}
}

// Cool cools the keys whose hold has ended. Call it often: it reads no window.
func (d *Detector) Cool(now time.Duration) (changes []Change) {
	for _, key := range d.hot.expire(now) {
		changes = append(changes, Change{key, false})
	}
	return changes
}

// Sweep is Cool after a fresh look at the windows of all hot and warm keys, so
// that keys which are no longer read lose their rank. Call it about once a second.
func (d *Detector) Sweep(now time.Duration) (changes []Change) {
	rules := d.Rules()
	for _, t := range append(append([]*tracked(nil), d.hot.heap...), d.warm.heap...) {
		rule := rules.Match(t.key)
		w := d.windowOf(now, t.key, rule)
		changes = d.judge(now, t.key, &w, rule, changes)
		if 2*w.sum() < uint64(rule.Threshold) || rule.Mode == ModeIgnore {
			d.warm.remove(t.key)
		}
	}
	return append(changes, d.Cool(now)...)
}

func (d *Detector) windowOf(now time.Duration, key string, rule *Rule) window {
	return d.table.read(now, d.tenant, key, rule)
}

// Adopt makes hot the keys that were hot elsewhere, as if each had just reached
// its threshold: their counts start again here, and need a window to catch up.
// It passes over keys that are ignored or do not fit.
func (d *Detector) Adopt(now time.Duration, keys []string) (changes []Change) {
	for _, key := range keys {
		rule := d.Rules().Match(key)
		// Shares of the cap are not exact, so a lost node's keys get some slack.
		if !d.IsHot(key) && rule.Mode != ModeIgnore && d.hot.len() < 2*d.maxHot {
			changes = append(changes, d.heat(now, key, float64(rule.Threshold)/rule.Window.Seconds(), now+rule.Window+rule.Hold))
		}
	}
	return changes
}

// Release forgets the keys that are now another detector's, and returns those
// that were hot by their count.
func (d *Detector) Release(foreign func(key string) bool) (released []string) {
	for key := range d.hot.byKey {
		if foreign(key) {
			released = append(released, d.hot.remove(key).key)
		}
	}
	for key := range d.warm.byKey {
		if foreign(key) {
			d.warm.remove(key)
		}
	}
	return released
}

// SetPins makes exactly these keys pinned: hot whatever their counts. A key
// that loses its pin stays hot only if its reads have earned that.
func (d *Detector) SetPins(now time.Duration, keys []string) (changes []Change) {
	previous := d.pinned
	d.pinned = make(map[string]*tracked, len(keys))
	for _, key := range keys {
		t := previous[key]
		delete(previous, key)
		if t == nil && !d.IsHot(key) {
			changes = append(changes, d.heat(now, key, 0, 0))
		}
		if t == nil {
			t = d.hot.remove(key)
		}
		if t != nil { // nil if the key is listed twice
			d.pinned[t.key] = t
		}
	}
	for key, t := range previous {
		stays := now < t.until
		if stays {
			changes, stays = d.makeRoom(t.rate, changes)
		}
		if stays {
			d.hot.add(t)
		} else {
			changes = append(changes, Change{key, false})
		}
	}
	return changes
}
