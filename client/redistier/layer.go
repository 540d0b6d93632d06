package redistier

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/clock"
)

const (
	// A waiter looks again after a quarter of the time that it has waited, within these.
	minPause, maxPause = 2 * time.Millisecond, 50 * time.Millisecond
	// A key whose token has changed hands this often is being written faster than
	// it loads, or fails to load. No fill is coming.
	maxHolders = 3
)

// layer reads through one set of names in Redis: the entries, or their copies.
type layer[V any] struct {
	*Tier[V]
	name func(client.Request) string // "" for a key that has none in this layer
	next client.Fetch[V]
	// owner is true for the entries. Only there is a token worth waiting for, and only there does a refresh load.
	owner bool
}

// lookup is the progress of one request.
type lookup struct {
	index   int
	name    string
	garbage string // what was found there and did not decode
	holder  string // the last token of another that was found there
	holders int
}

// plan is what one look at some keys leaves to do.
type plan struct {
	missed  []int // the requests to ask next for
	held    []hold
	waiting []lookup
}

// fetch settles all its tokens before it waits for another's, so batches that
// overlap cannot wait for each other.
func (l layer[V]) fetch(ctx context.Context, requests []client.Request) []client.Result[V] {
	results := make([]client.Result[V], len(requests))
	var pending []lookup
	var unnamed []int
	for i, request := range requests {
		if name := l.name(request); name != "" {
			pending = append(pending, lookup{index: i, name: name})
		} else {
			unnamed = append(unnamed, i)
		}
	}
	start, maxWait := time.Now(), l.maxWait(ctx, requests)
	for {
		p := l.look(ctx, requests, pending, results, time.Since(start) < maxWait)
		l.fill(ctx, requests, append(p.missed, unnamed...), p.held, results)
		if pending, unnamed = p.waiting, nil; len(pending) == 0 {
			return results
		}
		pause := min(max(time.Since(start)/4, minPause), maxPause)
		clock.Sleep(ctx, clock.Between(pause/2, pause))
	}
}

func (l layer[V]) maxWait(ctx context.Context, requests []client.Request) time.Duration {
	// The holder may be queued for the place that a nested read's loader has.
	if !l.owner || nested(requests) {
		return 0
	}
	if deadline, ok := ctx.Deadline(); ok {
		return min(l.config.MaxWait, time.Until(deadline)/2)
	}
	return l.config.MaxWait
}

// look asks Redis once for each key, and sets the results that it has.
func (l layer[V]) look(ctx context.Context, requests []client.Request, pending []lookup, results []client.Result[V], patient bool) (p plan) {
	token, asked := newToken(), time.Now()
	var due []lookup
	miss := func(look lookup) {
		l.counts.misses.Add(1)
		p.missed = append(p.missed, look.index)
	}
	for n, found := range l.claim(ctx, pending, token) {
		switch look := pending[n]; {
		case found.err != nil && ctx.Err() != nil:
			results[look.index].Err = ctx.Err()
		case found.err != nil:
			l.counts.bypassed.Add(1)
			p.missed = append(p.missed, look.index)
		case found.stored == token:
			miss(look)
			p.held = append(p.held, hold{index: look.index, name: look.name, token: token})
		case strings.HasPrefix(found.stored, tokenMark):
			if found.stored != look.holder {
				look.holder, look.holders = found.stored, look.holders+1
			}
			if patient && look.holders <= maxHolders {
				p.waiting = append(p.waiting, look)
			} else {
				miss(look)
			}
		default:
			if result, ok := l.hit(found, asked); ok {
				results[look.index] = result
				if requests[look.index].Refresh && found.ttl <= l.dueWithin(result) && !strings.HasPrefix(found.stored, refreshMark) {
					due = append(due, look)
				}
			} else if look.garbage == "" { // the next claim replaces it
				l.counts.undecodable.Add(1)
				look.garbage = found.stored
				p.waiting = append(p.waiting, look)
			} else {
				miss(look)
			}
		}
	}
	if !l.owner { // a copy leaves the refresh to its entry
		for _, look := range due {
			p.missed = append(p.missed, look.index)
		}
		return p
	}
	for _, h := range l.reserve(ctx, due, results) {
		p.held, p.missed = append(p.held, h), append(p.missed, h.index)
	}
	return p
}

func (l layer[V]) hit(found finding, asked time.Time) (result client.Result[V], ok bool) {
	if result, ok = l.decode(found.stored); !ok {
		return result, false
	}
	l.counts.hits.Add(1)
	result.Expires = asked.Add(found.ttl)
	if !strings.HasPrefix(found.stored, finalMark) {
		result.Refresh = result.Expires.Add(-l.lead(result))
	}
	return result, true
}

// fill asks next for the missed requests, and stores the results for which it holds tokens.
func (l layer[V]) fill(ctx context.Context, requests []client.Request, missed []int, held []hold, results []client.Result[V]) {
	if len(missed) == 0 {
		return
	}
	var loaded []client.Result[V] // stays nil if next panics
	if len(held) > 0 {
		stop := l.keep(ctx, held)
		defer func() {
			stop()
			l.settle(ctx, held, loaded)
		}()
	}
	slices.Sort(missed)
	some := make([]client.Request, len(missed))
	for n, i := range missed {
		some[n] = requests[i]
	}
	for n, result := range l.next(ctx, some) {
		results[missed[n]] = result
	}
	loaded = results
}
