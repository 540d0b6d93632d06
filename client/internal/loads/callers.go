package loads

import (
	"context"
	"sync"

	"github.com/hotkey/hotkey/client/internal/store"
)

// NoCaller is the caller of fills and refreshes.
var NoCaller context.Context = noCaller{context.Background()}

type noCaller struct{ context.Context }

// Callers introduces the readers that wait for a load to whoever follows it. Either may come first.
type Callers[V any] struct {
	mu     sync.Mutex
	byLoad map[*store.Load[V]]*meeting
}

// meeting lasts as long as any party to it.
type meeting struct {
	parties int
	early   []context.Context
	join    func(caller context.Context)
}

// NewCallers returns one that knows of no load.
func NewCallers[V any]() *Callers[V] { return &Callers[V]{byLoad: map[*store.Load[V]]*meeting{}} }

// Follow passes the readers of a batch to join, until it is stopped.
func (c *Callers[V]) Follow(batch []*store.Load[V], join func(caller context.Context)) (stop func()) {
	var early []context.Context
	stop = c.attend(batch, func(m *meeting) { early, m.early, m.join = append(early, m.early...), nil, join })
	for _, caller := range early {
		join(caller)
	}
	return stop
}

// wait tells of the loads that some reads have been given.
func (c *Callers[V]) wait(caller context.Context, reads []store.Read[V]) (stop func()) {
	var awaited []*store.Load[V]
	for i := range reads {
		if load := reads[i].Load; load != nil {
			awaited = append(awaited, load)
		}
	}
	var joins []func(context.Context)
	stop = c.attend(awaited, func(m *meeting) {
		if m.join != nil {
			joins = append(joins, m.join)
		} else {
			m.early = append(m.early, caller)
		}
	})
	for _, join := range joins {
		join(caller)
	}
	return stop
}

func (c *Callers[V]) attend(loads []*store.Load[V], arrive func(*meeting)) (leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, load := range loads {
		if c.byLoad[load] == nil {
			c.byLoad[load] = &meeting{}
		}
		c.byLoad[load].parties++
		arrive(c.byLoad[load])
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, load := range loads {
			if c.byLoad[load].parties--; c.byLoad[load].parties == 0 {
				delete(c.byLoad, load)
			}
		}
	}
}
