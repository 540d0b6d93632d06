// Package s3fifo decides which item of a cache goes next, by S3-FIFO (Yang and
// others, SOSP 2023). A newcomer waits in a small queue, and gets into the main one
// only by a second read, there or soon after it was dropped. So a scan flushes only
// the small queue.
//
// The package allocates no items and finds none by key: a cache puts an Item in each
// of its entries. Touch may be called at any time; the cache serialises all else.
package s3fifo

import (
	"math/bits"
	"sync/atomic"
)

// maxReads caps what an item's reads count for: that many more rounds.
const maxReads = 3

// Item is the part of a cache's entry that the policy needs.
type Item[T any] struct {
	reads atomic.Uint32

	Entry T
	Hash  uint64 // of the entry's key

	queue          *queue[T] // nil unless it is in the policy
	previous, next *Item[T]
	weight         int64
}

// Touch counts a read. It takes no lock.
func (i *Item[T]) Touch() {
	if reads := i.reads.Load(); reads < maxReads {
		i.reads.Store(reads + 1) // a race loses a read, which does no harm
	}
}

// Favour counts as many reads as can count.
func (i *Item[T]) Favour() { i.reads.Store(maxReads) }

// Policy orders items. Its zero value is empty.
type Policy[T any] struct {
	small, main queue[T]
	// ghosts remembers, loosely, about as many dropped keys as there are items.
	ghosts []uint32
}

// queue is a list of items, oldest first.
type queue[T any] struct {
	first, last *Item[T]
	len         int
	weight      int64
}

// Len returns the number of items.
func (p *Policy[T]) Len() int { return p.small.len + p.main.len }

// Put adds an item, or takes note of its new weight.
func (p *Policy[T]) Put(i *Item[T], weight int64) {
	switch q := i.queue; {
	case q != nil:
		q.weight, i.weight = q.weight+weight-i.weight, weight
	case len(p.ghosts) > 0 && *p.ghost(i) == i.mark():
		*p.ghost(i) = 0
		p.main.push(i, weight)
	default:
		p.small.push(i, weight)
	}
}

// Remove takes an item out, if it is in.
func (p *Policy[T]) Remove(i *Item[T]) {
	q := i.queue
	if q == nil {
		return
	}
	if i.previous == nil {
		q.first = i.next
	} else {
		i.previous.next = i.next
	}
	if i.next == nil {
		q.last = i.previous
	} else {
		i.next.previous = i.previous
	}
	q.len, q.weight = q.len-1, q.weight-i.weight
	i.queue, i.previous, i.next = nil, nil, nil
}

func (q *queue[T]) push(i *Item[T], weight int64) {
	i.queue, i.previous, i.weight = q, q.last, weight
	if q.last == nil {
		q.first = i
	} else {
		q.last.next = i
	}
	q.last, q.len, q.weight = i, q.len+1, q.weight+weight
}

// Victim returns the entry to Remove next from a cache of that capacity, or the
// zero T if there is none.
func (p *Policy[T]) Victim(maxWeight int64) (none T) {
	for p.Len() > 0 {
		fromSmall := p.main.len == 0 || p.small.len > p.Len()/10 || p.small.weight > maxWeight/10
		i := p.main.first
		if fromSmall {
			i = p.small.first
		}
		switch reads := i.reads.Load(); {
		case reads == 0 && fromSmall:
			p.Remember(i)
			return i.Entry
		case reads == 0:
			return i.Entry
		case fromSmall:
			i.reads.Store(0)
		default:
			i.reads.Store(reads - 1)
		}
		p.Remove(i)
		p.main.push(i, i.weight)
	}
	return none
}

// Remember lets an item that is about to go skip the small queue, if its key returns soon.
func (p *Policy[T]) Remember(i *Item[T]) {
	if i.queue == nil {
		return
	}
	if len(p.ghosts) < p.Len() {
		p.ghosts = make([]uint32, 1<<bits.Len(uint(p.Len())))
	}
	*p.ghost(i) = i.mark()
}

func (p *Policy[T]) ghost(i *Item[T]) *uint32 { return &p.ghosts[i.Hash&uint64(len(p.ghosts)-1)] }

func (i *Item[T]) mark() uint32 { return uint32(i.Hash>>32) | 1 }
