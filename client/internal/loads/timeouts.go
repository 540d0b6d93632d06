package loads

import (
	"sync"
	"time"
)

// timeouts lists a runner's batches, oldest first. They all get the same time, so
// one timer serves them all, and a batch that ends in time never touches it.
type timeouts[V any] struct {
	mu          sync.Mutex
	first, last *batch[V]
	armed       bool // the timer fires no later than the first is due
}

func (t *timeouts[V]) add(b *batch[V]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if b.earlier = t.last; t.last == nil {
		t.first = b
	} else {
		t.last.later = b
	}
	if t.last = b; !t.armed {
		t.armed = true
		t.arm(b.ctx.due - b.ctx.clock.Now())
	}
}

func (t *timeouts[V]) remove(b *batch[V]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if b.earlier != nil || t.first == b {
		t.unlink(b)
	}
}

func (t *timeouts[V]) unlink(b *batch[V]) {
	if b.earlier == nil {
		t.first = b.later
	} else {
		b.earlier.later = b.later
	}
	if b.later == nil {
		t.last = b.earlier
	} else {
		b.later.earlier = b.earlier
	}
	b.earlier, b.later = nil, nil
}

// arm waits for at most a second, since the timer keeps a closed cache in memory.
func (t *timeouts[V]) arm(left time.Duration) { time.AfterFunc(min(left, time.Second), t.expire) }

func (t *timeouts[V]) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for b := t.first; b != nil; b = t.first {
		if left := b.ctx.due - b.ctx.clock.Now(); left > 0 {
			t.arm(left)
			return
		}
		t.unlink(b)
		b.timeOut()
	}
	t.armed = false
}
