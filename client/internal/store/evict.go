package store

import "math/bits"

const (
	// maxReads caps what a cold key's reads count for: that many more rounds.
	maxReads = 3
	// When only hot keys are left, the least read of this many goes.
	evictionSample = 64
)

// keep gives an entry a value, and then restores the caps.
func (s *Store[V]) keep(e *entry[V], v *value[V]) {
	if v.Weight > s.config.MaxBytes {
		v = nil // it would push out everything else, and still not fit
	}
	if s.setValue(e, v); e.hold.Granted() {
		e.served.Store(v)
	} else {
		e.served.Store(nil)
	}
	for s.len() > s.config.MaxEntries || s.bytes > s.config.MaxBytes {
		victim := s.cold.victim(s.config.MaxBytes)
		if victim == nil {
			victim = s.coolest(e)
		}
		if s.setValue(victim, nil); victim != e {
			s.tidy(victim)
		}
	}
}

// coolest returns a hot entry that is read little, which may be the newcomer.
func (s *Store[V]) coolest(newcomer *entry[V]) (victim *entry[V]) {
	if _, held := s.hot[newcomer]; held {
		victim = newcomer
	}
	sampled := 0
	for e := range s.hot {
		if victim == nil || e.rate() < victim.rate() {
			victim = e
		}
		if sampled++; sampled == evictionSample {
			break
		}
	}
	return victim
}

func (e *entry[V]) rate() float64 { return e.meter.Load().Rate() }

// hasRoomFor reports whether the value of a hot key would be likely to stay.
func (s *Store[V]) hasRoomFor(e *entry[V]) bool {
	if len(s.hot) == 0 || s.cold.len() > 0 {
		return true
	}
	full := len(s.hot) >= s.config.MaxEntries || s.bytes+s.bytes/int64(len(s.hot)) > s.config.MaxBytes
	return !full || s.coolest(nil).rate() < e.rate()
}

func (e *entry[V]) touch() {
	if reads := e.reads.Load(); reads < maxReads {
		e.reads.Store(reads + 1) // a race loses a read, which does no harm
	}
}

// fifos decides which cold key goes, by S3-FIFO (Yang and others, SOSP 2023).
// A newcomer waits in a small queue, and gets into the main one only by a second
// read, there or soon after it was dropped. So a scan flushes only the small queue.
type fifos[V any] struct {
	small, main queue[V]
	// ghosts remembers, loosely, about as many dropped keys as there are entries.
	ghosts []uint32
}

// queue is a list of entries, oldest first.
type queue[V any] struct {
	first, last *entry[V]
	len         int
	bytes       int64
}

// place is where an entry stands in a queue.
type place[V any] struct {
	queue          *queue[V]
	previous, next *entry[V]
	bytes          int64
}

func (f *fifos[V]) len() int { return f.small.len + f.main.len }

// put adds an entry, or takes note of its new value.
func (f *fifos[V]) put(e *entry[V]) {
	switch q := e.place.queue; {
	case q != nil:
		q.bytes, e.place.bytes = q.bytes+e.value.Weight-e.place.bytes, e.value.Weight
	case len(f.ghosts) > 0 && *f.ghost(e) == mark(e):
		*f.ghost(e) = 0
		f.main.push(e)
	default:
		f.small.push(e)
	}
}

func (f *fifos[V]) remove(e *entry[V]) {
	q, p := e.place.queue, e.place
	if q == nil {
		return
	}
	if p.previous == nil {
		q.first = p.next
	} else {
		p.previous.place.next = p.next
	}
	if p.next == nil {
		q.last = p.previous
	} else {
		p.next.place.previous = p.previous
	}
	q.len, q.bytes, e.place = q.len-1, q.bytes-p.bytes, place[V]{}
}

func (q *queue[V]) push(e *entry[V]) {
	e.place = place[V]{queue: q, previous: q.last, bytes: e.value.Weight}
	if q.last == nil {
		q.first = e
	} else {
		q.last.place.next = e
	}
	q.last, q.len, q.bytes = e, q.len+1, q.bytes+e.place.bytes
}

// victim returns the entry to drop next, or nil if there is none.
func (f *fifos[V]) victim(maxBytes int64) *entry[V] {
	for f.len() > 0 {
		fromSmall := f.main.len == 0 || f.small.len > f.len()/10 || f.small.bytes > maxBytes/10
		e := f.main.first
		if fromSmall {
			e = f.small.first
		}
		switch reads := e.reads.Load(); {
		case reads == 0 && fromSmall:
			f.remember(e)
			return e
		case reads == 0:
			return e
		case fromSmall:
			e.reads.Store(0)
		default:
			e.reads.Store(reads - 1)
		}
		f.remove(e)
		f.main.push(e)
	}
	return nil
}

// remember lets an entry that is about to go skip the small queue, if it returns soon.
func (f *fifos[V]) remember(e *entry[V]) {
	if e.place.queue == nil {
		return
	}
	if len(f.ghosts) < f.len() {
		f.ghosts = make([]uint32, 1<<bits.Len(uint(f.len())))
	}
	*f.ghost(e) = mark(e)
}

func (f *fifos[V]) ghost(e *entry[V]) *uint32 { return &f.ghosts[e.hash&uint64(len(f.ghosts)-1)] }

func mark[V any](e *entry[V]) uint32 { return uint32(e.hash>>32) | 1 }
