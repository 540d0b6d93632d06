package lease

import "time"

const (
	// Term is how long a client may serve a value without proof that it has
	// missed no invalidation.
	Term = 4 * time.Second
	// PingInterval is how often a client asks each node for that proof.
	PingInterval = time.Second
	// AckTimeout is how long a node waits for clients to apply an invalidation
	// before it closes their links.
	AckTimeout = time.Second
	// ConfirmWithin is how long the two nodes that confirm an invalidation may take.
	ConfirmWithin = 3 * time.Second
)

// Outlast returns a wait that is longer than d on any other machine's clock.
func Outlast(d time.Duration) time.Duration { return d + d/8 }
