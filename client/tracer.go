package client

import "context"

// Tracer follows the loads of a client's caches. A hit never calls it. Package
// otelhotkey has one for OpenTelemetry.
type Tracer interface {
	// StartLoad returns the context for a load's tiers and loader. caller is that of
	// the read that began it, and empty for a fill or a refresh. None of its values
	// may reach the loader but the trace, since the result goes to other readers too.
	StartLoad(ctx, caller context.Context, load LoadInfo) (context.Context, LoadTrace)
}

// LoadTrace follows one load. Its methods may be called concurrently.
type LoadTrace interface {
	// Join hears of each read that waits for the load, possibly more than once.
	Join(caller context.Context)
	// End hears how each of the load's keys was answered, in order.
	End(answers []Answer)
}

// LoadInfo describes one pass of some keys through a cache's tiers and loader.
type LoadInfo struct {
	Prefix string // the cache's
	Keys   []string
	Cause  LoadCause
}

// LoadCause says why a load began.
type LoadCause string

// The causes. A batch with both fills and refreshes counts as a refresh.
const (
	CauseRead    LoadCause = "read"
	CauseFill    LoadCause = "fill"
	CauseRefresh LoadCause = "refresh"
)

// SourceOrigin is the Source of a key that reached the loader.
const SourceOrigin = "origin"

// Answer is how a load ended for one key.
type Answer struct {
	// Source is the furthest that the key went: SourceOrigin, or a tier's type, such as redistier.Tier.
	Source string
	Err    error // ErrNotFound for a row that does not exist
}
