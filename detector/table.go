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
	hashBits      = 64 - shardBits // that a shard needs to tell its keys apart
	prefetchGroup = 128
)

// Table holds the sliding windows of any number of detectors within one memory
// budget. It grows as keys come, and once full it makes room by dropping low
// counts of the apps that hold the most. It knows a key only by a 64-bit hash,
// seeded so that nobody can choose keys that collide. It is safe for concurrent use.
type Table struct {
	seed    maphash.Seed
	shards  [shardCount]shard
	scratch sync.Pool // of *[shardCount][]pending

	mu       sync.Mutex // comes before a shard's
	apps     []string   // the latest to be given each owner
	enrolled int
}

// NewTable returns a table that takes at most maxBytes.
func NewTable(maxBytes int64) *Table {
	t := &Table{seed: maphash.MakeSeed()}
	t.scratch.New = func() any { return new([shardCount][]pending) }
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

// tenant is an app as a table knows it.
type tenant struct {
	owner owner
	salt  uint64
	mark  uint64 // the owner's bits in a fingerprint
}

// enrol returns the same tenant for the same name, so that an app's counts
// outlive its detector.
func (t *Table) enrol(app string) tenant {
	t.mu.Lock()
	defer t.mu.Unlock()
	number := slices.Index(t.apps, app)
	if number < 0 {
		number = t.enrolled % maxOwners
		t.enrolled++
		t.apps = slices.Replace(t.apps, number, min(number+1, len(t.apps)), app)
		for i := range t.shards {
			s := &t.shards[i]
			s.mu.Lock()
			s.holdings.enrol(owner(number))
			s.mu.Unlock()
		}
	}
	salt := maphash.String(t.seed, "app\x00"+app) * 0x9e3779b97f4a7c15
	return tenant{owner(number), salt, uint64(number) << hashBits}
}

// fingerprint keeps apps apart by their salts. The bits of the hash that choose
// the shard are the same for all its keys, so they give way to bits of the owner.
func (app tenant) fingerprint(hash uint64) (shard uint32, fingerprint uint64) {
	hash ^= app.salt
	return uint32(hash >> hashBits), hash&(1<<hashBits-1) | app.mark
}

// read returns a copy of a key's window as it stands at now.
func (t *Table) read(now time.Duration, app tenant, key string, rule *Rule) window {
	shard, fingerprint := app.fingerprint(maphash.String(t.seed, key))
	s := &t.shards[shard]
	s.mu.Lock()
	defer s.mu.Unlock()
	copied := window{shape: bucketWidth(rule)}
	if _, w := s.locate(fingerprint); w != nil && w.width() == copied.width() {
		copied = *w
		copied.slide(tickAt(now, w.width()))
	}
	return copied
}

// lastEviction returns when the app last lost a count in the key's shard.
func (t *Table) lastEviction(app tenant, key string) time.Duration {
	shard, _ := app.fingerprint(maphash.String(t.seed, key))
	s := &t.shards[shard]
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holdings.evicted[app.owner]
}

// pending is an access on its way to its shard.
type pending struct {
	fingerprint uint64
	access      uint32 // its index in the report
	count       uint32
	width, tick uint32
	threshold   uint32
}

// add counts a report, and appends the keys that are followed, or at half their threshold or more.
func (t *Table) add(now time.Duration, app tenant, rules *Rules, report []Access, sightings []Sighting) []Sighting {
	byShard := t.scratch.Get().(*[shardCount][]pending) // so that each lock is taken once
	defer t.scratch.Put(byShard)
	var (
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
		shard, fingerprint := app.fingerprint(maphash.String(t.seed, access.Key))
		// Field by field: a literal is built on the stack and copied, which stalls.
		list := &byShard[shard]
		*list = append(*list, pending{})
		p := &(*list)[len(*list)-1]
		p.fingerprint, p.access, p.count = fingerprint, uint32(i), access.Count
		p.width, p.tick, p.threshold = width, tick, rule.Threshold
	}
	for i, list := range byShard {
		if len(list) > 0 {
			sightings, byShard[i] = t.shards[i].add(now, app.owner, list, report, sightings), list[:0]
		}
	}
	return sightings
}

func (s *shard) add(now time.Duration, o owner, all []pending, report []Access, sightings []Sighting) []Sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	for group := range slices.Chunk(all, prefetchGroup) {
		var likely [prefetchGroup]*window
		s.prefetch(group, &likely)
		for i := range group {
			p := &group[i]
			w := likely[i]
			if w == nil || w.fingerprint != p.fingerprint {
				w = s.obtain(now, p.fingerprint, o)
			}
			w.add(p.tick, p.width, p.count)
			if 2*w.sum() >= uint64(p.threshold) || s.followed.has(p.fingerprint) {
				sightings = append(sightings, Sighting{Key: report[p.access].Key, Count: p.count, threshold: p.threshold, window: *w})
			}
		}
	}
	return sightings
}
