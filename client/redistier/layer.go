package redistier

import (
	"context"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/clock"
)

const (
	firstPause = 2 * time.Millisecond
	maxPause   = 50 * time.Millisecond
	// A key whose token has changed hands this often is being written faster than
	// it loads, or fails to load. No fill is coming.
	maxHolders = 3
)

// layer reads through one set of names in Redis: the entries, or their copies.
type layer[V any] struct {
	*Tier[V]
	name    func(key string) string
	next    client.Fetch[V]
	maxWait time.Duration
}

// lookup is the progress of one request.
type lookup struct {
	index   int
	name    string
	garbage string // what was found there and did not decode
	holder  string // the last token of another that was found there
	holders int
}

// fetch settles all its tokens before it waits for another's, so batches that
// overlap cannot wait for each other.
func (l layer[V]) fetch(ctx context.Context, requests []client.Request) []client.Result[V] {
	results := make([]client.Result[V], len(requests))
	pending := make([]lookup, len(requests))
	for i, request := range requests {
		pending[i] = lookup{index: i, name: l.name(request.Key)}
	}
	start, patience := time.Now(), l.maxWait
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, deadline.Sub(start)/2)
	}
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		if pending = l.round(ctx, requests, pending, results, time.Since(start) < patience); len(pending) == 0 {
			return results
		}
		clock.Sleep(ctx, clock.Between(pause/2, pause))
	}
}

// round looks once at each key, loads those that it should not wait for, and returns the rest.
func (l layer[V]) round(ctx context.Context, requests []client.Request, pending []lookup, results []client.Result[V], patient bool) (waiting []lookup) {
	token, asked := newToken(), time.Now()
	var held []lookup
	var missed []int
	for n, found := range l.claim(ctx, pending, token) {
		switch look := pending[n]; {
		case found.err != nil:
			l.counts.bypassed.Add(1)
			missed = append(missed, look.index)
		case found.stored == token:
			l.counts.misses.Add(1)
			held, missed = append(held, look), append(missed, look.index)
		case strings.HasPrefix(found.stored, tokenMark):
			if found.stored != look.holder {
				look.holder, look.holders = found.stored, look.holders+1
			}
			if patient && look.holders <= maxHolders {
				waiting = append(waiting, look)
			} else {
				l.counts.misses.Add(1)
				missed = append(missed, look.index)
			}
		default:
			if result, ok := l.decode(found.stored); ok {
				l.counts.hits.Add(1)
				result.Expires = asked.Add(found.ttl)
				results[look.index] = result
			} else if look.garbage == "" { // the next claim replaces it
				l.counts.undecodable.Add(1)
				look.garbage = found.stored
				waiting = append(waiting, look)
			} else {
				l.counts.misses.Add(1)
				missed = append(missed, look.index)
			}
		}
	}
	if len(held) == 0 {
		answer(ctx, l.next, requests, missed, results)
		return waiting
	}
	stopRenewing := l.keep(ctx, held, token)
	defer stopRenewing()
	answer(ctx, l.next, requests, missed, results)
	fills := make([]fill, len(held))
	for n, look := range held {
		fills[n] = fill{look.name, l.encode(results[look.index]), results[look.index].Expires}
	}
	l.settle(ctx, fills, token)
	return waiting
}
