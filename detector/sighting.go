package detector

import (
	"hash/maphash"
	"time"
)

// Sighting is a key that Count found at half its threshold or more, or that is followed.
type Sighting struct {
	Key    string
	Count  uint32 // what the report added
	window window
}

// Sum returns the reads in the window.
func (s *Sighting) Sum() uint64 { return s.window.sum() }

// Includes reports whether an earlier sighting's reads were in the window by this one.
func (s *Sighting) Includes(other *Sighting) bool {
	ahead := int32(s.window.tick - other.window.tick)
	return s.window.width() == other.window.width() && (ahead > 0 || ahead == 0 && other.window.counts[0] <= s.window.counts[0])
}

// Sight returns a key's window as it stands, with no Count.
func (d *Detector) Sight(now time.Duration, key string) Sighting {
	rule := d.Rules().Match(key)
	w := d.windowOf(now, key, rule)
	if w.sum() == 0 {
		w.tick = tickAt(now, w.width())
	}
	return Sighting{Key: key, window: w}
}

// Follow has Count sight a key however low its count is, or ends that.
func (d *Detector) Follow(key string, follow bool) {
	shard, fingerprint := d.tenant.fingerprint(maphash.String(d.table.seed, key))
	s := &d.table.shards[shard]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followed.set(fingerprint, follow)
}

const followedSlots = 1 << 12

// followed is a set of fingerprints. Every count asks it, and a slot answers for
// nearly all of them without a look at the map.
type followed struct {
	all   map[uint64]struct{}
	slots *[followedSlots]uint16 // how many of all fall in each; nil if there are none
}

func (f *followed) has(fingerprint uint64) bool {
	if f.slots == nil || f.slots[fingerprint%followedSlots] == 0 {
		return false
	}
	_, found := f.all[fingerprint]
	return found
}

func (f *followed) set(fingerprint uint64, follow bool) {
	switch was := f.has(fingerprint); {
	case follow && !was:
		if f.slots == nil {
			f.all, f.slots = map[uint64]struct{}{}, new([followedSlots]uint16)
		}
		f.all[fingerprint] = struct{}{}
		f.slots[fingerprint%followedSlots]++
	case was && !follow:
		f.slots[fingerprint%followedSlots]--
		if delete(f.all, fingerprint); len(f.all) == 0 {
			*f = followed{}
		}
	}
}
