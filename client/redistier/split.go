package redistier

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"

	"github.com/hotkey/hotkey/client"
)

// throughCopies reads each key from its copy on a random master.
//
// A copy has a token of its own, taken before the entry is read. A delete takes
// the entry first and then the copies, so it voids the token of any copy that is
// about to get the old value. Nobody waits for such a token: the entry is at hand.
func (t *Tier[V]) throughCopies(entries client.Fetch[V]) client.Fetch[V] {
	return func(ctx context.Context, requests []client.Request) []client.Result[V] {
		tags := t.tagPerMaster(ctx)
		if len(tags) < 2 {
			return entries(ctx, requests)
		}
		name := func(key string) string { return t.copyName(tags[rand.IntN(len(tags))], key) }
		return layer[V]{Tier: t, name: name, next: entries}.fetch(ctx, requests)
	}
}

// tagPerMaster returns one tag for each master that has any, as the slots lie now.
func (t *Tier[V]) tagPerMaster(ctx context.Context) []string {
	if t.breaker.State() != gobreaker.StateClosed {
		return nil
	}
	tags, _ := within(ctx, t.config.Timeout, func(ctx context.Context) ([]string, error) {
		byMaster := map[*redis.Client]string{}
		for _, tag := range copyTags {
			master, err := t.redis.cluster.MasterForKey(ctx, tag)
			if err != nil {
				return nil, err
			}
			byMaster[master] = tag
		}
		return slices.Collect(maps.Values(byMaster)), nil
	})
	return tags
}
