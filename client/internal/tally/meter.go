package tally

import (
	"math"
	"sync/atomic"
	"time"
)

// memory is about how long a Meter's rate remembers a read.
const memory = 5 * time.Second

// Meter counts the reads of one hot key on this client.
type Meter struct {
	Hits, Others Counter
	// HitTotal, if set, is given the hits as they are taken.
	HitTotal atomic.Pointer[atomic.Uint64]
	rate     atomic.Uint64
}

// Rate returns the key's recent reads a second.
func (m *Meter) Rate() float64 { return math.Float64frombits(m.rate.Load()) }

// SetRate gives a new key a rate to start from.
func (m *Meter) SetRate(rate float64) { m.rate.Store(math.Float64bits(rate)) }

// Decay returns what Take needs to know of the time since it was last called.
func Decay(elapsed time.Duration) float64 { return math.Exp(-elapsed.Seconds() / memory.Seconds()) }

// Take returns the reads since the last Take. Only one may run at a time.
func (m *Meter) Take(decay float64) uint64 {
	hits := m.Hits.Take()
	if total := m.HitTotal.Load(); hits > 0 && total != nil {
		total.Add(hits)
	}
	reads := hits + m.Others.Take()
	m.SetRate(m.Rate()*decay + float64(reads)/memory.Seconds())
	return reads
}
