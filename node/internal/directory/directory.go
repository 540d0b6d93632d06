// Package directory is an owner's record of which clients hold which keys. It
// goes by hashes, and errs only towards refusing a hold or telling a client too much.
//
// The package is passive. The caller serialises all calls for one Directory.
package directory

import (
	"maps"

	"github.com/hotkey/hotkey/node/internal/fair"
)

const (
	// MaxHolds is the size of the pool that all apps on a node share.
	MaxHolds = 24_000_000
	// A holder takes from the pool, and gives back, this many at a time.
	step = 64
	// buckets is how finely a directory remembers invalidations.
	buckets = 1 << 13
)

// slot stands for a key. Keys that share one are told of each other's invalidations.
type slot uint32

func slotOf(hash uint64) slot { return slot(hash >> 32) }

type bucket struct {
	invalidated uint64 // the count at the last invalidation of any of its slots
	holds       uint32
}

// Directory is one app's part. L is a client's link.
type Directory[L comparable] struct {
	app     string
	pool    *fair.Pool
	buckets *[buckets]bucket // made for the first hold
	// before is the count at the last invalidation before that.
	before uint64

	holders map[L]*holder
	// wide are the links whose holds did not fit. They count as holding every key.
	wide map[L]struct{}
}

type holder struct {
	holds map[slot]uint32 // how many in each
	room  int             // taken from the pool; a map keeps the memory of its largest size
}

// New returns an empty directory.
func New[L comparable](app string, pool *fair.Pool) *Directory[L] {
	return &Directory[L]{app: app, pool: pool, holders: map[L]*holder{}, wide: map[L]struct{}{}}
}

func (d *Directory[L]) bucket(s slot) *bucket { return &d.buckets[s%buckets] }

// Grant records a hold, unless the key may have been invalidated since the count
// of invalidations stood at since.
func (d *Directory[L]) Grant(link L, hash, since uint64) bool {
	if d.buckets == nil {
		d.buckets = new([buckets]bucket)
	}
	s := slotOf(hash)
	if max(d.bucket(s).invalidated, d.before) > since {
		return false
	}
	if d.Wide(link) {
		return true
	}
	h := d.holders[link]
	if h == nil {
		h = &holder{holds: map[slot]uint32{}}
		d.holders[link] = h
	}
	if len(h.holds) == h.room {
		if !d.pool.Take(d.app, step) {
			d.Forget(link)
			d.wide[link] = struct{}{}
			return true
		}
		h.room += step
	}
	if h.holds[s]++; h.holds[s] == 1 {
		d.bucket(s).holds++
	}
	return true
}

// Release undoes one Grant.
func (d *Directory[L]) Release(link L, hash uint64) {
	h, s := d.holders[link], slotOf(hash)
	if h == nil || h.holds[s] == 0 {
		return
	}
	if h.holds[s]--; h.holds[s] > 0 {
		return
	}
	delete(h.holds, s)
	d.bucket(s).holds--
	if room := 2*len(h.holds)/step*step + step; room < h.room/2 {
		smaller := make(map[slot]uint32, len(h.holds))
		maps.Copy(smaller, h.holds)
		d.pool.Return(d.app, h.room-room)
		h.holds, h.room = smaller, room
	}
}

// Forget drops all holds of a link.
func (d *Directory[L]) Forget(link L) {
	delete(d.wide, link)
	h := d.holders[link]
	if h == nil {
		return
	}
	for s := range h.holds {
		d.bucket(s).holds--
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
	if d.buckets == nil {
		d.before = count
		return
	}
	for link := range d.wide {
		tell(link)
	}
	s := slotOf(hash)
	b := d.bucket(s)
	if b.invalidated = count; b.holds == 0 {
		return
	}
	for link, h := range d.holders {
		if h.holds[s] > 0 {
			tell(link)
		}
	}
}

// Holds returns how many keys a link holds, or 0 if it is wide.
func (d *Directory[L]) Holds(link L) int {
	if h := d.holders[link]; h != nil {
		return len(h.holds)
	}
	return 0
}
