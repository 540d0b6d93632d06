package redistier

import (
	"context"
	"math/rand/v2"

	"github.com/hotkey/hotkey/client"
)

// throughCopies reads each key that Split picks from its copy on a random master.
//
// A copy has a token of its own, taken before the entry is read. A delete takes
// the entry first and then the copies, so it voids the token of any copy that is
// about to get the old value. Nobody waits for such a token: the entry is at hand.
func (t *Tier[V]) throughCopies(ctx context.Context, requests []client.Request, entries client.Fetch[V]) []client.Result[V] {
	tags := t.redis.TagPerMaster(ctx)
	if len(tags) < 2 {
		return entries(ctx, requests)
	}
	name := func(request client.Request) string {
		if !t.config.Split(request) {
			return ""
		}
		return t.copyName(tags[rand.IntN(len(tags))], request.Key)
	}
	return layer[V]{Tier: t, name: name, next: entries}.fetch(ctx, requests)
}

// needsCopies says whether a delete fails when a copy's master does.
//
// If it always did, one failed master would fail the delete of every key, in fleets
// that never split one. So a cache's tier with no Split only tries. Tiers that do
// split have another store name, for which the cluster has one of them delete.
func (t *Tier[V]) needsCopies() bool { return t.config.Split != nil || !t.named.Load() }
