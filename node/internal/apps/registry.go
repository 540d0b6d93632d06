// Package apps knows which apps exist and which tiers their clients read
// through, and has clients delete from those tiers for a writer that lacks them.
//
// A tier with a name is a store that processes share, such as Redis. It keeps
// its values while no client runs, so nodes remember it, on disk and among
// themselves, until its TTL has emptied it.
package apps

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxApps is how many apps are remembered. The longest idle ones go first.
const maxApps = 4000

// Registry is what one node knows of apps. Its lock comes before any app's.
type Registry struct {
	version atomic.Uint64

	mu   sync.Mutex
	apps map[string]*App
	// watched is since when some node has been running. Until then any store may
	// have had a client that nobody saw.
	watched time.Time
}

// New returns a registry that knows no app.
func New() *Registry { return &Registry{apps: map[string]*App{}, watched: time.Now()} }

// Version grows whenever an app or a store is learnt or let go.
func (r *Registry) Version() uint64 { return r.version.Load() }

// Saw records that an app has a client, a recent report, a rule or a pin.
func (r *Registry) Saw(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.obtain(name).seen = time.Now()
}

// App returns nil for an app that is not known.
func (r *Registry) App(name string) *App {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.apps[name]
}

// Names lists the known apps in order.
func (r *Registry) Names() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.apps))
}

func (r *Registry) obtain(name string) *App {
	if r.apps[name] == nil {
		r.apps[name] = newApp(name, &r.version)
		r.version.Add(1)
	}
	return r.apps[name]
}

// Expire lets go of the stores that have emptied, and of apps beyond the limit.
func (r *Registry) Expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.expire()
}

func (r *Registry) expire() {
	var unlinked []*App
	for _, app := range r.apps {
		if linked := app.expire(r.watched); !linked {
			unlinked = append(unlinked, app)
		}
	}
	excess := min(len(r.apps)-maxApps, len(unlinked))
	if excess <= 0 {
		return
	}
	slices.SortFunc(unlinked, func(a, b *App) int { return cmp.Or(a.seen.Compare(b.seen), cmp.Compare(a.name, b.name)) })
	for _, app := range unlinked[:excess] {
		delete(r.apps, app.name)
	}
	r.version.Add(1)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
