package apps

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"
)

// Of one client's scans, how many run at once, and how many there may be in all. A
// scan goes on after its writer has given up, so they could pile up on a large store.
const maxRunningScans, maxScans = 4, 256

var errTooManyScans = fmt.Errorf("%d of this client's prefixes are waiting for other clients' tiers", maxScans)

// scans is the room for one client's scans.
type scans struct{ all, running *semaphore.Weighted }

func newScans() scans {
	return scans{semaphore.NewWeighted(maxScans), semaphore.NewWeighted(maxRunningScans)}
}

// Scan has the shared stores cleared of a client's prefixes, by ctx's deadline.
func (l *Link) Scan(ctx context.Context, plan Plan) error {
	if len(plan.shared) == 0 {
		return nil
	}
	if !l.scans.all.TryAcquire(1) {
		return errTooManyScans
	}
	defer l.scans.all.Release(1)
	if err := l.scans.running.Acquire(ctx, 1); err != nil {
		return errTooSlow
	}
	defer l.scans.running.Release(1)
	return Unconfirmed(plan.DeleteShared(ctx, timeLeft(ctx)))
}

// AfterScan leaves out what Scan has done.
func (p Plan) AfterScan() Plan {
	p.shared = slices.DeleteFunc(p.shared, func(j job) bool { return len(j.prefixes) > 0 })
	return p
}
