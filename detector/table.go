package detector

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"
)

// BytesPerKey is the most that a key takes in a Table: a window of 56 bytes,
// and up to three cells of the index.
const BytesPerKey = 68

const (
	shardBits     = 4
	shardCount    = 1 << shardBits
	prefetchGroup = 64
)

// Table holds the sliding windows of any number of detectors within one memory
// budget. It grows as keys come, and once full it drops low counts to make room.
// It knows a key only by a 64-bit fingerprint, seeded so that nobody can choose
// keys that collide. It is safe for concurrent use.
type Table struct {
	seed    maphash.Seed
	shards  [shardCount]shard
	scratch sync.Pool // of *[]pending
}

// NewTable returns a table that takes at most maxBytes.
func NewTable(maxBytes int64) *Table {
	t := &Table{seed: maphash.MakeSeed()}
	t.scratch.New = func() any { return new([]pending) }
	for i := range t.shards {
		t.shards[i].index = make([]uint32, 4)
		t.shards[i].capacity = int(min(max(1, maxBytes/BytesPerKey/shardCount), maxShardLen))
	}
	return t
}

// TableStats describes how full a Table is.
type TableStats struct {
	// Keys includes those whose windows have run empty and wait to be reused.
	Keys, Capacity int
	// Evicted is how many keys lost their counts because the table was full.
	Evicted uint64
}

// Stats returns the table's figures.
func (t *Table) Stats() (stats TableStats) {
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		stats.Keys += s.len
		stats.Capacity += s.capacity
		stats.Evicted += s.evicted
		s.mu.Unlock()
	}
	return stats
}

// fingerprint keeps apps apart by their salts.
func (t *Table) fingerprint(salt uint64, key string) uint64 {
	return maphash.String(t.seed, key) ^ salt
}

func shardOf(fingerprint uint64) int { return int(fingerprint >> (64 - shardBits)) }

// read returns a copy of a key's window as it stands at now.
func (t *Table) read(now time.Duration, fingerprint uint64, rule *Rule) window {
	s := &t.shards[shardOf(fingerprint)]
	s.mu.Lock()
	defer s.mu.Unlock()
	copied := window{width: bucketWidth(rule)}
	if _, w := s.locate(fingerprint); w != nil && w.width == copied.width {
		copied = *w
		copied.slide(tickAt(now, w.width))
	}
	return copied
}

// pending is an access on its way to its shard.
type pending struct {
	fingerprint uint64
	access      uint32 // its index in the report
	count       uint32
	width, tick uint32
	threshold   uint32
}

// add counts a report, and appends the keys that are at half their threshold or more.
func (t *Table) add(now time.Duration, salt uint64, rules *Rules, report []Access, sightings []Sighting) []Sighting {
	scratch := t.scratch.Get().(*[]pending)
	defer t.scratch.Put(scratch)
	*scratch = slices.Grow((*scratch)[:0], 2*len(report))
	unsorted, sorted := (*scratch)[:0], (*scratch)[len(report):2*len(report)]

	var (
		ends        [shardCount]int
		last        *Rule
		width, tick uint32
	)
	for i, access := range report {
		rule := rules.Match(access.Key)
		if rule.Mode == ModeIgnore || access.Count == 0 {
			continue
		}
		if rule != last {
			last, width = rule, bucketWidth(rule)
			tick = tickAt(now, width)
		}
		fingerprint := t.fingerprint(salt, access.Key)
		// Field by field: a literal is built on the stack and copied, which stalls.
		unsorted = unsorted[:len(unsorted)+1]
		p := &unsorted[len(unsorted)-1]
		p.fingerprint, p.access, p.count = fingerprint, uint32(i), access.Count
		p.width, p.tick, p.threshold = width, tick, rule.Threshold
		ends[shardOf(fingerprint)]++
	}

	// A counting sort by shard lets each lock be taken once.
	start := 0
	for i, size := range ends {
		ends[i], start = start, start+size
	}
	for i := range unsorted {
		end := &ends[shardOf(unsorted[i].fingerprint)]
		sorted[*end] = unsorted[i]
		*end++
	}
	start = 0
	for i, end := range ends {
		if end > start {
			sightings = t.shards[i].add(now, sorted[start:end], report, sightings)
		}
		start = end
	}
	return sightings
}

func (s *shard) add(now time.Duration, all []pending, report []Access, sightings []Sighting) []Sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	for group := range slices.Chunk(all, prefetchGroup) {
		var likely [prefetchGroup]*window
		s.prefetch(group, &likely)
		for i := range group {
			p := &group[i]
			w := likely[i]
			if w == nil || w.fingerprint != p.fingerprint {
				w = s.obtain(now, p.fingerprint)
			}
			w.add(p.tick, p.width, p.count)
			if 2*w.sum() >= uint64(p.threshold) {
				sightings = append(sightings, Sighting{Key: report[p.access].Key, window: *w})
			}
		}
	}
	return sightings
}
