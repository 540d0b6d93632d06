package redistier

import (
	"sync/atomic"

	"github.com/sony/gobreaker/v2"
)

// BreakerState says whether reads try Redis. Each master of a Cluster has a breaker.
type BreakerState string

// The states of the breaker.
const (
	BreakerClosed   BreakerState = "closed"    // they do
	BreakerOpen     BreakerState = "open"      // they go straight to the origin
	BreakerHalfOpen BreakerState = "half-open" // the same, while one probes Redis in the background
)

var breakerStates = map[gobreaker.State]BreakerState{
	gobreaker.StateClosed: BreakerClosed, gobreaker.StateOpen: BreakerOpen, gobreaker.StateHalfOpen: BreakerHalfOpen,
}

// Stats describes a Tier. Totals count from the start.
type Stats struct {
	// Hits counts the keys that Redis answered, at once or after another's load,
	// and Misses those that it lacked. A split key whose copy is missing counts
	// again at its entry.
	Hits, Misses uint64
	// Bypassed counts the keys that Redis was not asked for, or failed on.
	Bypassed uint64
	// Deleted counts the entries, copies and tokens that deletes found.
	Deleted uint64
	// Errors counts the round trips that failed, in whole or in part.
	Errors uint64
	// Undecodable counts the entries that were taken for misses, and Unencodable
	// the values that were left out of Redis.
	Undecodable, Unencodable uint64

	// QueuedLoads is how many loads wait for their turn under MaxLoads.
	QueuedLoads int
	// Distrusted is how many keys the latest Delete failed for. The cache reads
	// them past Redis until its retry succeeds.
	Distrusted int
	// Clearing says that the scan for some prefix is under way.
	Clearing bool
	// Breaker is the state of the breaker that is most open.
	Breaker BreakerState
}

type counts struct {
	hits, misses, bypassed, deleted, undecodable, unencodable atomic.Uint64
	queued, distrusted                                        atomic.Int64
}

// Stats returns the tier's figures.
func (t *Tier[V]) Stats() Stats {
	return Stats{
		Hits: t.counts.hits.Load(), Misses: t.counts.misses.Load(), Bypassed: t.counts.bypassed.Load(),
		Deleted: t.counts.deleted.Load(), Errors: t.redis.Failures(),
		Undecodable: t.counts.undecodable.Load(), Unencodable: t.counts.unencodable.Load(), QueuedLoads: int(t.counts.queued.Load()),
		Distrusted: int(t.counts.distrusted.Load()), Clearing: t.sweeps.any(), Breaker: breakerStates[t.redis.State()],
	}
}
