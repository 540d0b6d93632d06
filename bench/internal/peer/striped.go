// Package peer holds the peers that no library provides.
package peer

import (
	"hash/maphash"
	"sync"
)

// StripedMap counts keys in Go maps under 64 locks.
type StripedMap struct {
	seed    maphash.Seed
	stripes [64]struct {
		sync.Mutex
		counts map[string]uint32
		_      [48]byte // a cache line each
	}
}

// NewStripedMap returns an empty map.
func NewStripedMap() *StripedMap {
	m := &StripedMap{seed: maphash.MakeSeed()}
	for i := range m.stripes {
		m.stripes[i].counts = map[string]uint32{}
	}
	return m
}

// Add counts one read.
func (m *StripedMap) Add(key string) {
	stripe := &m.stripes[maphash.String(m.seed, key)%uint64(len(m.stripes))]
	stripe.Lock()
	stripe.counts[key]++
	stripe.Unlock()
}

// Drain empties the map, and returns the sum of its counts.
func (m *StripedMap) Drain() (reads int) {
	for i := range m.stripes {
		stripe := &m.stripes[i]
		stripe.Lock()
		for _, count := range stripe.counts {
			reads += int(count)
		}
		clear(stripe.counts)
		stripe.Unlock()
	}
	return reads
}
