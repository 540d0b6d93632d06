package tally

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/detector"
)

// memory is about how long a Meter's rate remembers a read.
const memory = 5 * time.Second

// Meter counts the reads of one hot key on this client.
type Meter struct {
	hitSize, size atomic.Uint32 // of the value last served from memory, and last read in any way
	Hits, Others  Counter
	bytes         Counter // of the reads that are no hits
	// Replayed counts those of Others that a Redis front served from memory.
	Replayed Counter
	// HitTotal, if set, is given the hits as they are taken.
	HitTotal atomic.Pointer[atomic.Uint64]
	rate     atomic.Uint64
}

// Hit counts a read from memory of a value of that size, or of 0 if that is not known.
func (m *Meter) Hit(size uint32) {
	if m.hitSize.Load() != size { // only then, so that cores can share the line
		m.hitSize.Store(size)
	}
	m.Hits.Inc()
}

// AddBytes counts the size of a value that Hit was not told.
func (m *Meter) AddBytes(size uint32) {
	if m.size.Load() != size {
		m.size.Store(size)
	}
	m.bytes.Add(uint64(size))
}

// Rate returns the key's recent reads a second.
func (m *Meter) Rate() float64 { return math.Float64frombits(m.rate.Load()) }

// SetRate gives a new key a rate to start from.
func (m *Meter) SetRate(rate float64) { m.rate.Store(math.Float64bits(rate)) }

// Decay returns what Take needs to know of the time since it was last called.
func Decay(elapsed time.Duration) float64 { return math.Exp(-elapsed.Seconds() / memory.Seconds()) }

// Take returns the reads since the last Take, and what else is known of them. Only one may run at a time.
func (m *Meter) Take(decay float64) (reads uint64, use detector.Usage) {
	hits := m.Hits.Take()
	if total := m.HitTotal.Load(); hits > 0 && total != nil {
		total.Add(hits)
	}
	reads = hits + m.Others.Take()
	m.SetRate(m.Rate()*decay + float64(reads)/memory.Seconds())
	if use.Bytes = m.bytes.Take(); use.Bytes > 0 {
		use.Size = m.size.Load()
	}
	if size := m.hitSize.Load(); hits > 0 && size > 0 {
		use.Bytes, use.Size = use.Bytes+hits*uint64(size), size
	}
	use.Local = Clamp(hits + m.Replayed.Take())
	return reads, use
}
