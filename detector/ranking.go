package detector

import (
	"container/heap"
	"math"
	"time"
)

// tracked is a key that is worth knowing by name.
type tracked struct {
	key          string
	rate         float64 // the window's sum by its length, when last looked at
	since, until time.Duration
	// rank orders its ranking's heap. It is never above rate, and catches up only when the
	// coolest is needed, since most reports of a hot key raise its rate.
	rank  float64
	place int
}

// ranking is a set of keys that knows its coolest member.
type ranking struct {
	byKey map[string]*tracked
	heap  coolestFirst
	due   time.Duration // no member's until is earlier
}

func (r *ranking) len() int { return len(r.heap) }

func (r *ranking) add(t *tracked) {
	if r.byKey == nil {
		r.byKey = map[string]*tracked{}
	}
	r.byKey[t.key], r.due = t, min(r.due, t.until)
	t.rank = t.rate
	heap.Push(&r.heap, t)
}

func (r *ranking) remove(key string) *tracked {
	t := r.byKey[key]
	if t != nil {
		delete(r.byKey, key)
		heap.Remove(&r.heap, t.place)
	}
	return t
}

func (r *ranking) rerate(t *tracked, rate float64) {
	if t.rate = rate; rate < t.rank {
		r.rerank(t)
	}
}

func (r *ranking) rerank(t *tracked) {
	t.rank = t.rate
	heap.Fix(&r.heap, t.place)
}

// coolest needs a member.
func (r *ranking) coolest() *tracked {
	for r.heap[0].rank < r.heap[0].rate {
		r.rerank(r.heap[0])
	}
	return r.heap[0]
}

// expire removes the members whose time is up, and returns them.
func (r *ranking) expire(now time.Duration) (keys []string) {
	if now < r.due {
		return nil
	}
	r.due = math.MaxInt64
	for _, t := range r.heap {
		if now >= t.until {
			keys = append(keys, t.key)
		} else {
			r.due = min(r.due, t.until)
		}
	}
	for _, key := range keys {
		r.remove(key)
	}
	return keys
}

// makeRoom reports whether a newcomer fits under the limit, and whom it
// displaced. It must be a tenth hotter, or two equal keys would trade places
// with every report.
func (r *ranking) makeRoom(limit int, rate float64) (displaced *tracked, ok bool) {
	if r.len() < limit {
		return nil, true
	}
	if r.len() == 0 || rate <= 1.1*r.coolest().rate {
		return nil, false
	}
	return r.remove(r.coolest().key), true
}

type coolestFirst []*tracked

func (h coolestFirst) Len() int           { return len(h) }
func (h coolestFirst) Less(i, j int) bool { return h[i].rank < h[j].rank }

func (h coolestFirst) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *coolestFirst) Push(item any) {
	t := item.(*tracked)
	t.place = len(*h)
	*h = append(*h, t)
}

func (h *coolestFirst) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return t
}
