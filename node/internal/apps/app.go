package apps

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

var errTooManyTiers = fmt.Errorf("an app's clients have at most %d different tiers, with %d KiB of prefixes and names", maxTiers, maxTierBytes>>10)

// App is the tiers of one app.
type App struct {
	name      string
	version   *atomic.Uint64 // the registry's
	seen      time.Time      // under the registry's lock; zero if unknown
	deletions atomic.Uint64

	mu    sync.RWMutex
	tiers index
	links int
	// joined is closed and replaced whenever a client names its tiers.
	joined chan struct{}
}

func newApp(name string, version *atomic.Uint64) *App {
	return &App{name: name, version: version, tiers: newIndex(), joined: make(chan struct{})}
}

// obtain returns nil if the app has no room for another tier.
func (a *App) obtain(id tierID, ttl time.Duration) *tier {
	t := a.tiers.byID[id]
	if t == nil {
		if !a.tiers.fits(id) {
			return nil
		}
		t = &tier{tierID: id, links: map[*Link]struct{}{}, unlinked: time.Now()}
		a.tiers.add(t)
	}
	if ttl > t.ttl && id.store != "" {
		t.ttl = ttl
		a.version.Add(1)
	}
	return t
}

// hold gives a link a tier. Stores that no client has make room for it, oldest first.
func (a *App) hold(l *Link, id tierID, ttl time.Duration) error {
	for {
		if t := a.obtain(id, ttl); t != nil {
			t.links[l], l.tiers[t] = struct{}{}, struct{}{}
			return nil
		}
		var oldest *tier
		for t := range a.tiers.all() {
			if len(t.links) == 0 && (oldest == nil || t.seen.Before(oldest.seen)) {
				oldest = t
			}
		}
		if oldest == nil {
			return errTooManyTiers
		}
		a.forget(oldest)
	}
}

func (a *App) release(l *Link, t *tier) {
	delete(t.links, l)
	delete(l.tiers, t)
	t.seen, t.unlinked = time.Now(), time.Now()
	if len(t.links) == 0 && !t.lasting() {
		a.tiers.remove(t)
	}
}

func (a *App) forget(t *tier) {
	a.tiers.remove(t)
	a.version.Add(1)
}

func (a *App) expire(watched time.Time) (linked bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for t := range a.tiers.all() {
		if t.emptied(watched) {
			a.forget(t)
		}
	}
	return a.links > 0
}
