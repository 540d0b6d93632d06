package detector

import (
	"hash/maphash"
	"time"
)

// Sighting is a key that Count found at half its threshold or more, or that is followed.
type Sighting struct {
	Key       string
	Count     uint32 // what the report added
	threshold uint32
	window    window
}

// Imminent reports whether the key is short of its threshold by no more than a
// third of the reads in its two newest buckets.
func (s *Sighting) Imminent() bool {
	sum, threshold := s.Sum(), uint64(s.threshold)
	return sum < threshold && threshold-sum <= total(s.window.counts[:2])/3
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
	return Sighting{Key: key, threshold: rule.Threshold, window: w}
}

// Follow has Count sight a key however low its count is, or ends that.
func (d *Detector) Follow(key string, follow bool) {
	shard, fingerprint := d.tenant.fingerprint(maphash.String(d.table.seed, key))
	s := &d.table.shards[shard]
	s.mu.Lock()
	defer s.mu.Unlock()
	if follow {
		s.followed.add(fingerprint)
	} else {
		s.followed.remove(fingerprint)
	}
}

const filterWords = 256

// followed is a set of fingerprints. Every count asks it, and a small filter answers
// for nearly all of them without a look at the map.
type followed struct {
	all     map[uint64]struct{}
	removed int // since the filter was last made afresh
	filter  [filterWords]uint64
}

// filterBits picks two bits of one word.
func filterBits(fingerprint uint64) (word, bits uint64) {
	return fingerprint % filterWords, 1<<(fingerprint>>8&63) | 1<<(fingerprint>>14&63)
}

func (f *followed) has(fingerprint uint64) (found bool) {
	if word, bits := filterBits(fingerprint); f.filter[word]&bits == bits {
		_, found = f.all[fingerprint]
	}
	return found
}

func (f *followed) add(fingerprint uint64) {
	if f.all == nil {
		f.all = map[uint64]struct{}{}
	}
	word, bits := filterBits(fingerprint)
	f.all[fingerprint], f.filter[word] = struct{}{}, f.filter[word]|bits
}

func (f *followed) remove(fingerprint uint64) {
	delete(f.all, fingerprint)
	if f.removed++; f.removed > len(f.all) {
		rest := f.all
		*f = followed{}
		for fingerprint := range rest {
			f.add(fingerprint)
		}
	}
}
