package front

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/access"
)

const (
	// confirmWithin is how long a write's reply waits for the cluster: less than Redis clients wait for it.
	confirmWithin = 500 * time.Millisecond
	// distrustFor follows a wait in vain. By then a silent node or client has lost its link.
	distrustFor = 2500 * time.Millisecond
)

// changes is what some commands may change.
type changes struct {
	keys []string // those under the prefixes
	all  bool
	// unnamed says that keys may change which the commands do not name, as in a script.
	unnamed bool
}

func (c *changes) add(more changes) {
	c.keys, c.all, c.unnamed = append(c.keys, more.keys...), c.all || more.all, c.unnamed || more.unnamed
}

// named reports whether there is anything to invalidate.
func (c *changes) named() bool { return len(c.keys) > 0 || c.all }

// announcer invalidates, through the cluster, what was written through this front.
type announcer struct {
	access.Parts
	client      *client.Client
	prefixes    []string
	trustedFrom atomic.Int64
	unconfirmed atomic.Uint64
}

// announce does not wait for a cluster that is down. The client's retries then
// take the invalidation over, and Redis itself tells the other fronts.
func (a *announcer) announce(ctx context.Context, changed changes) {
	if !changed.named() {
		return
	}
	began, wait := a.Clock.Now(), confirmWithin
	if int64(began) < a.trustedFrom.Load() || !a.Reachable() {
		wait = 0
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait) // a write can succeed after its caller's end
	defer cancel()
	var err error
	if changed.all {
		err = a.client.InvalidatePrefix(ctx, a.prefixes...)
	} else {
		slices.Sort(changed.keys)
		err = a.client.Invalidate(ctx, slices.Compact(changed.keys)...)
	}
	if err != nil {
		a.unconfirmed.Add(1)
		if now := a.Clock.Now(); wait > 0 && now-began >= wait && !changed.all { // a prefix may be slow by nature
			a.trustedFrom.Store(int64(now + distrustFor))
		}
	}
}
