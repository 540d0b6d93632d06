package confirm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// ScanWithin is how long tiers may take to clear a prefix.
const ScanWithin = 10 * time.Minute

var errTooFewLinks = errors.New("too few nodes are linked")

// Scan has one node see to it that the shared stores which a client lacks are
// cleared of some prefixes. That can take far longer than two nodes may take to
// confirm, so it is a step of its own before Run, which leaves those stores alone.
func Scan(ctx context.Context, deadline time.Time, nodes Nodes, prefixes []string) error {
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, ErrTooSlow)
	defer cancel()
	ctx, cancel = ScanContext(ctx)
	defer cancel()
	for page := range slices.Chunk(prefixes, wire.MaxPrefixes) {
		if err := scanPage(ctx, nodes, page); err != nil {
			return err
		}
	}
	return nil
}

// ScanContext bounds a scan, and leaves some of ctx's time for dropping local copies.
func ScanContext(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := ScanWithin
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		limit = min(limit, left-min(lease.ConfirmWithin, left/2))
	}
	return context.WithTimeoutCause(ctx, limit, ErrTooSlow)
}

func scanPage(ctx context.Context, nodes Nodes, prefixes []string) (err error) {
	for tried := map[string]bool{}; ctx.Err() == nil; {
		view, reach, hopeful := nodes.Reach()
		next := slices.IndexFunc(reach, func(id string) bool { return !tried[id] })
		switch {
		case next >= 0 && len(reach) >= Needed(view):
			tried[reach[next]] = true
			answer := expect(1)
			nodes.Send(ctx, reach[next], &pb.Invalidation{Prefixes: wire.Bytes(prefixes), Scan: true}, Reply{answer, 0})
			if err = answer.wait(ctx, ScanWithin)[0]; !failed(err) {
				return err
			}
		case hopeful:
			clear(tried)
			clock.Sleep(ctx, pause)
		default:
			return cmp.Or(err, errTooFewLinks)
		}
	}
	return context.Cause(ctx)
}
