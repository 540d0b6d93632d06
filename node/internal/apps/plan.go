package apps

import (
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/wire"
)

// Write is what a writer has changed.
type Write struct {
	Keys, Prefixes []string
	// AddsRows says that filters must hear of the prefixes too.
	AddsRows bool
	// RedisDeleted says that the writer has seen to the Redis tiers.
	RedisDeleted bool
}

// Plan is the deletions that a write needs from clients.
type Plan struct {
	app             *App
	sender          *Link
	shared, private []job
}

// job is one deletion from one tier. It fits in a message.
type job struct {
	tier           *tier
	keys, prefixes []string
	addsRows       bool
}

// Empty reports that no client has anything to delete.
func (p Plan) Empty() bool { return len(p.shared)+len(p.private) == 0 }

// Plan finds what a writer with no tiers leaves undone.
func (a *App) Plan(w Write) Plan { return a.plan(w, nil) }

// Plan finds what this client leaves undone, once it has deleted from its own tiers.
func (l *Link) Plan(w Write) Plan { return l.app.plan(w, l) }

func (a *App) plan(w Write, sender *Link) Plan {
	a.mu.RLock()
	defer a.mu.RUnlock()
	undone := func(t *tier) bool {
		if _, own := t.links[sender]; own {
			return t.store == "" && len(t.links) > 1
		}
		return !w.RedisDeleted || !t.isRedis()
	}
	plan := Plan{app: a, sender: sender}
	for prefix, keys := range a.keysByPrefix(w.Keys, undone) {
		for _, page := range slices.Collect(wire.Pages(keys)) {
			for _, t := range a.tiers.byPrefix[prefix] {
				if undone(t) {
					plan.add(job{tier: t, keys: page})
				}
			}
		}
	}
	if len(w.Prefixes) == 0 {
		return plan
	}
	for t := range a.tiers.all() {
		if prefixes := within(t.prefix, w.Prefixes); len(prefixes) > 0 && undone(t) && (w.AddsRows || !t.filter) {
			plan.add(job{tier: t, prefixes: prefixes, addsRows: w.AddsRows})
		}
	}
	return plan
}

// keysByPrefix allocates nothing unless a key has a tier that is wanted.
func (a *App) keysByPrefix(keys []string, wanted func(*tier) bool) (found map[string][]string) {
	for _, key := range keys {
		for prefix, tiers := range a.tiers.covering(key) {
			if !slices.ContainsFunc(tiers, wanted) {
				continue
			}
			if found == nil {
				found = map[string][]string{}
			}
			found[prefix] = append(found[prefix], key)
		}
	}
	return found
}

// within narrows prefixes to the keys of one tier, so that no more is scanned.
func within(tier string, prefixes []string) (narrowed []string) {
	for _, prefix := range prefixes {
		if both, found := overlap(tier, prefix); found && !slices.Contains(narrowed, both) {
			narrowed = append(narrowed, both)
		}
	}
	return narrowed
}

func (p *Plan) add(j job) {
	if j.tier.store == "" {
		p.private = append(p.private, j)
	} else {
		p.shared = append(p.shared, j)
	}
}

// coveredBy reports whether a client with that tier can do the job.
func (j job) coveredBy(t *tier) bool {
	outside := func(target string) bool { return !strings.HasPrefix(target, t.prefix) }
	return t.store == j.tier.store && t.filter == j.tier.filter &&
		!slices.ContainsFunc(j.keys, outside) && !slices.ContainsFunc(j.prefixes, outside)
}
