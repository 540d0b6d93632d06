// Package directory is an owner's record of which clients hold which keys. It
// goes by hashes, and errs only towards refusing a hold or telling a client too much.
//
// The package is passive. The caller serialises all calls for one Directory.
package directory

import "github.com/hotkey/hotkey/node/internal/fair"

const (
	// MaxHolds is the size of the pool that all apps on a node share.
	MaxHolds = 24_000_000
	// A holder takes from the pool, and gives back, this many at a time.
	step = 64
	// buckets is how finely a directory remembers invalidations.
	buckets = 1 << 13
)

// byBucket has two arrays, since most holds need only the smaller.
type byBucket struct {
	invalidated [buckets]uint64 // the count at the last invalidation of any of its slots
	holds       [buckets]uint32
}

// Directory is one app's part. L is a client's link.
type Directory[L comparable] struct {
	app     string
	pool    *fair.Pool
	buckets *byBucket // made for the first hold
	// The count at the last invalidation before that, and at the last of all.
	before, latest uint64

	holders map[L]*holder
	// wide are the links whose holds did not fit. They count as holding every key.
	wide map[L]struct{}
}

type holder struct {
	holds slots
	room  int // taken from the pool; a table keeps the memory of its largest size
}

// New returns an empty directory.
func New[L comparable](app string, pool *fair.Pool) *Directory[L] {
	return &Directory[L]{app: app, pool: pool, holders: map[L]*holder{}, wide: map[L]struct{}{}}
}

// Grant records a hold on each hash, and returns the indexes of those that it refuses:
// the keys that are not owned, and those that may have been invalidated since the
// count of invalidations stood at their since.
func (d *Directory[L]) Grant(link L, hashes, since []uint64, owned *Partitions) (refused []uint32) {
	if d.buckets == nil {
		d.buckets = &byBucket{}
	}
	h := d.holders[link]
	if h == nil && !d.Wide(link) {
		h = &holder{holds: newSlots()}
		d.holders[link] = h
	}
	for i, hash := range hashes {
		s := slotOf(hash)
		if !owned.Has(hash) || since[i] < d.latest && since[i] < max(d.buckets.invalidated[s%buckets], d.before) {
			refused = append(refused, uint32(i))
			continue
		}
		if h != nil && h.holds.len == h.room && !d.enlarge(h) {
			d.Forget(link)
			h, d.wide[link] = nil, struct{}{}
		}
		if h == nil {
			continue
		}
		if h.holds.prefetch(hashes, i); h.holds.add(s) {
			d.buckets.holds[s%buckets]++
		}
	}
	return refused
}

// enlarge takes more room for a holder from the pool, if it may.
func (d *Directory[L]) enlarge(h *holder) bool {
	taken := d.pool.Take(d.app, step)
	if taken {
		h.room += step
	}
	return taken
}

// Release undoes one grant of each hash.
func (d *Directory[L]) Release(link L, hashes ...uint64) {
	h := d.holders[link]
	if h == nil {
		return
	}
	for i, hash := range hashes {
		if h.holds.prefetch(hashes, i); h.holds.remove(slotOf(hash)) {
			d.buckets.holds[slotOf(hash)%buckets]--
		}
	}
	if room := 2*h.holds.len/step*step + step; room < h.room/2 {
		h.holds.resize()
		d.pool.Return(d.app, h.room-room)
		h.room = room
	}
}

// Forget drops all holds of a link.
func (d *Directory[L]) Forget(link L) {
	delete(d.wide, link)
	h := d.holders[link]
	if h == nil {
		return
	}
	for s := range h.holds.all {
		d.buckets.holds[s%buckets]--
	}
	if delete(d.holders, link); h.room > 0 {
		d.pool.Return(d.app, h.room)
	}
}

// Wide reports whether a link is told of every key, because its holds did not fit.
func (d *Directory[L]) Wide(link L) bool {
	_, wide := d.wide[link]
	return wide
}

// Invalidate records that a key was invalidated at that count, and calls tell
// with each link that may hold it. The holds stay until their links release them.
func (d *Directory[L]) Invalidate(hash, count uint64, tell func(L)) {
	if d.latest = count; d.buckets == nil {
		d.before = count
		return
	}
	for link := range d.wide {
		tell(link)
	}
	s := slotOf(hash)
	if d.buckets.invalidated[s%buckets] = count; d.buckets.holds[s%buckets] == 0 {
		return
	}
	for link, h := range d.holders {
		if h.holds.has(s) {
			tell(link)
		}
	}
}

// Holds returns how many keys a link holds, or 0 if it is wide.
func (d *Directory[L]) Holds(link L) int {
	if h := d.holders[link]; h != nil {
		return h.holds.len
	}
	return 0
}
