// Package episode follows the periods in which keys are hot or heavy, and merges
// what several owners counted of them. It is passive.
package episode

import (
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/internal/fair"
)

// MaxKeys is how many keys a node's trackers follow at once. One app gets half.
const MaxKeys = 100_000

// Config configures a Tracker.
type Config struct {
	App   string
	Panel *detector.Panel
	// Places is the node's pool of MaxKeys.
	Places *fair.Pool
	// Wall returns the time of day of a time on the tracker's clock.
	Wall func(time.Duration) time.Time
}

// Tracker follows the keys that one app's panel knows by name: the hot, the heavy,
// the pinned, and those that are close to a threshold. Other keys cost it nothing.
// A key has an episode while its own counts keep it hot or heavy.
//
// The caller must serialise all methods, with those of the panel.
type Tracker struct {
	Config
	keys    map[string]*activity
	waiting map[string]waiting // episodes that other owners have left running
	swept   time.Duration
	figures Figures
}

// Figures describes a tracker. The counts are from its start, and the rest as of its last Sweep.
type Figures struct {
	HotReads, Admitted, Refused, Started uint64
	// Limited keys have had calls refused lately.
	Running, Heavy, Limited int
	// Excess is the highest ratio of any key's window to its threshold, among those that reached it.
	Excess [detector.Measures]float64
}

// NewTracker returns a tracker that follows no key yet.
func NewTracker(config Config) *Tracker {
	return &Tracker{Config: config, keys: map[string]*activity{}, waiting: map[string]waiting{}}
}

// Figures returns the tracker's figures.
func (t *Tracker) Figures() Figures { return t.figures }

// Idle reports whether the tracker holds nothing.
func (t *Tracker) Idle() bool { return len(t.keys)+len(t.waiting) == 0 }

// obtain returns a key's activity, or nil if the key is not worth following or has no place.
func (t *Tracker) obtain(key string) *activity {
	a := t.keys[key]
	if a != nil {
		return a
	}
	if key = t.Panel.Name(key); key != "" && t.Places.Take(t.App, 1) {
		a = &activity{key: key, fresh: true}
		t.keys[a.key] = a
		t.Panel.Reads().Follow(key, true)
	}
	return a
}

func (t *Tracker) forget(a *activity) {
	delete(t.keys, a.key)
	t.Panel.Reads().Follow(a.key, false)
	t.Places.Return(t.App, 1)
}

// Reads takes in a client's reads, once the detector has judged them.
func (t *Tracker) Reads(now time.Duration, client Client, sightings []detector.Sighting) {
	var due []*activity
	for i := range sightings {
		s := &sightings[i]
		a := t.obtain(s.Key)
		if a == nil {
			continue
		}
		a.read(now, client, s)
		if a.run == nil || !a.run.hot {
			due = append(due, a)
			if !t.Panel.Reads().IsHot(a.key) {
				continue
			}
		}
		t.figures.HotReads += uint64(s.Count)
	}
	for _, a := range due {
		t.review(now, a, time.Time{})
	}
}

// Usage takes in the rest of what a client did, once the panel has judged it.
func (t *Tracker) Usage(now time.Duration, client Client, report []detector.Usage) {
	var due []*activity
	for _, usage := range report {
		t.figures.Admitted += uint64(usage.Admitted)
		t.figures.Refused += uint64(usage.Refused)
		if a := t.obtain(usage.Key); a != nil {
			a.use(now, client, usage)
			due = append(due, a)
		}
	}
	for _, a := range due {
		t.review(now, a, time.Time{})
	}
}

// Changed takes note of a key that has turned hot or cooled on this node, by whatever cause.
// since is when it turned hot elsewhere, if that is known.
func (t *Tracker) Changed(now time.Duration, key string, since time.Time) {
	if a := t.obtain(key); a != nil {
		t.review(now, a, since)
	}
}

// review starts a key's episode if its counts have earned one, and brings a running one up to date.
func (t *Tracker) review(now time.Duration, a *activity, since time.Time) {
	if a.fresh {
		a.fresh = false
		for m := range detector.Measures {
			a.recent[m].raise(now, t.Panel.Read(now, m, a.key).LastSecond)
		}
	}
	earned := t.Panel.Earned(a.key)
	until := max(earned[detector.Reads], earned[detector.Writes], earned[detector.Bytes])
	if a.run == nil && until <= now {
		return
	}
	if a.run == nil {
		t.begin(now, a, since)
	}
	r := a.run
	if until > now {
		r.until = until
	} else { // its hold ran out, or it was displaced or its rule changed
		r.until = min(now, max(r.until, until, r.active))
	}
	for m := range detector.Measures {
		r.reached[m] = r.reached[m] || earned[m] > now
	}
	if r.hot = earned[detector.Reads] > now; !r.hot {
		r.hotSince = 0
	} else if r.hotSince == 0 && !since.IsZero() {
		r.hotSince = since.UnixMilli()
	} else if r.hotSince == 0 {
		r.hotSince = r.wall(now)
	}
}

// begin starts a stint, which goes on with a waiting episode if there is one.
func (t *Tracker) begin(now time.Duration, a *activity, since time.Time) {
	wall := t.Wall(now).UnixMilli()
	w, resumed := t.waiting[a.key]
	delete(t.waiting, a.key)
	switch {
	case resumed:
	case !since.IsZero() && !t.Panel.Reads().IsPinned(a.key):
		w.start = since.UnixMilli()
	default:
		w.start = wall
		t.figures.Started++
	}
	sums, seen := t.sums(now, a.key), t.Panel.Reads().Sight(now, a.key)
	sums[detector.Reads] = float64(seen.Sum())
	if now < w.countedFor {
		for m := range sums {
			sums[m] = max(0, sums[m]-w.counted[m])
		}
	}
	a.begin(now, newRun(w.start, now-time.Duration(wall-w.start)*time.Millisecond), sums)
	a.run.hotSince, a.run.seen = w.hotSince, &seen
}

func (t *Tracker) sums(now time.Duration, key string) (sums amounts) {
	for m := range detector.Measures {
		sums[m] = float64(t.Panel.Read(now, m, key).Sum)
	}
	return sums
}

func (t *Tracker) rule(key string) *detector.Rule { return t.Panel.Reads().Rules().Match(key) }
