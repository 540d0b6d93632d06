package hub

import (
	"iter"
	"math"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/node/internal/fair"
)

const (
	maxStreams = 50_000 // of clients, and again of watchers
	// Watchers take turns to be sent the hot set, which costs far more than the
	// stream does afterwards. One app gets half of these.
	maxSyncing = 256

	// Each queue has a limit of its own, but thousands of them would fill a node.
	// So those of an app's clients, or watchers, that are stalled share this one.
	maxStalledBacklog = 256 << 20
	stalledAfter      = 500 * time.Millisecond
)

// takePlace takes one of the places for a kind of stream, if the app has not had its part.
func (a *App) takePlace(places *fair.Pool, kind string) error {
	if !places.Take(a.name, 1) {
		return status.Errorf(codes.ResourceExhausted,
			"too many %s: a node has %d places, and one app may hold no more than are free", kind, maxStreams)
	}
	return nil
}

// reviewReaders ends the streams that are silent or stalled. It walks them only when that can be due.
func (a *App) reviewReaders(now time.Duration) {
	if now < a.reviewDue {
		return
	}
	a.reviewDue = now + min(stalledAfter, lease.AckTimeout) // no deadline that is set from now on is sooner
	for l := range a.links {
		if deadline := l.deadline(); now < deadline {
			a.reviewDue = min(a.reviewDue, deadline)
		} else {
			l.closeSilent()
		}
	}
	dropStalled(a.downlinks.All())
	dropStalled(a.watchers.queues.All())
}

// dropStalled ends stalled queues until the rest fit in maxStalledBacklog.
func dropStalled[T proto.Message](queues iter.Seq[*outbox.Queue[T]]) {
	var stalled []*outbox.Queue[T]
	for q := range queues {
		if q.Behind(math.MaxInt, stalledAfter) && q.Context().Err() == nil {
			stalled = append(stalled, q)
		}
	}
	left := len(stalled)
	for _, q := range stalled {
		if q.Behind(maxStalledBacklog/left, math.MaxInt64) {
			q.Close(outbox.ErrBehind)
			left--
		}
	}
}
