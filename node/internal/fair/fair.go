// Package fair divides a limited amount, of places or of bytes, among holders
// that are not known in advance.
package fair

import (
	"container/list"
	"context"
	"sync"
)

// Pool lets a holder take more only while it would then hold no more than is
// free beforehand. So a lone holder gets about half, a second one half of the
// rest, and a newcomer finds room. Holders that keep returning and asking end up
// with equal parts.
type Pool struct {
	mu      sync.Mutex
	size    int
	free    int
	held    map[string]int
	waiting map[string]*list.List // of *waiter, oldest first; never empty
}

type waiter struct {
	amount  int
	granted chan struct{}
}

// NewPool returns a pool of that size.
func NewPool(size int) *Pool {
	return &Pool{size: size, free: size, held: map[string]int{}, waiting: map[string]*list.List{}}
}

// Used returns how much is held, and by how many holders.
func (p *Pool) Used() (amount, holders int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size - p.free, len(p.held)
}

// Take takes an amount if the holder may have it at once.
func (p *Pool) Take(holder string, amount int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.take(holder, amount)
}

func (p *Pool) take(holder string, amount int) bool {
	if p.held[holder]+amount > p.free {
		return false
	}
	p.held[holder] += amount
	p.free -= amount
	return true
}

// Wait takes an amount as soon as the holder may have it, unless ctx ends first.
func (p *Pool) Wait(ctx context.Context, holder string, amount int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.take(holder, amount) {
		return nil
	}
	if p.waiting[holder] == nil {
		p.waiting[holder] = list.New()
	}
	w := &waiter{amount, make(chan struct{})}
	place := p.waiting[holder].PushBack(w)

	p.mu.Unlock()
	select {
	case <-w.granted:
	case <-ctx.Done():
	}
	p.mu.Lock()

	select {
	case <-w.granted:
		return nil
	default:
		p.waiting[holder].Remove(place)
		p.serve(holder)
		return context.Cause(ctx)
	}
}

// Return gives back what Take or Wait took.
func (p *Pool) Return(holder string, amount int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free += amount
	if p.held[holder] -= amount; p.held[holder] == 0 {
		delete(p.held, holder)
	}
	for holder := range p.waiting { // in a random order, which favours nobody
		p.serve(holder)
	}
}

func (p *Pool) serve(holder string) {
	for line := p.waiting[holder]; line.Len() > 0; line.Remove(line.Front()) {
		w := line.Front().Value.(*waiter)
		if !p.take(holder, w.amount) {
			return
		}
		close(w.granted)
	}
	delete(p.waiting, holder)
}
