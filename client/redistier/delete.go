package redistier

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/redisconn"
)

// Delete removes the keys' entries, and then their copies. If it fails for only
// some keys, such as those of one master, the error is a *client.PartialError.
func (t *Tier[V]) Delete(ctx context.Context, keys []string) error {
	var failed []string
	var cause error
	for done := 0; done < len(keys); {
		batch := keys[done:min(done+redisconn.MaxBatch, len(keys))]
		left, err := t.deleteBatch(ctx, batch)
		failed, cause, done = append(failed, left...), cmp.Or(cause, err), done+len(batch)
		if len(left) == len(batch) { // the rest would only wait as long
			failed = append(failed, keys[done:]...)
			break
		}
	}
	t.counts.distrusted.Store(int64(len(failed)))
	if cause == nil {
		return nil
	}
	if cause = fmt.Errorf("delete from Redis: %w", cause); len(failed) == len(keys) {
		return cause
	}
	return &client.PartialError{Keys: failed, Err: cause}
}

func (t *Tier[V]) deleteBatch(ctx context.Context, keys []string) (failed []string, cause error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = t.entryName(key)
	}
	var gone []string
	for i, reply := range t.unlink(ctx, names) {
		if err := reply.Err(); err != nil {
			failed, cause = append(failed, keys[i]), cmp.Or(cause, err)
		} else {
			gone = append(gone, keys[i])
		}
	}
	if !t.redis.Clustered() {
		return failed, cause
	}
	const copies = len(redisconn.Tags)
	for some := range slices.Chunk(gone, redisconn.MaxBatch/copies) {
		names = names[:0]
		for _, key := range some {
			for _, tag := range redisconn.Tags {
				names = append(names, t.copyName(tag, key))
			}
		}
		if !t.needsCopies() {
			t.countDeleted(t.redis.Try(ctx, unlinks(names)...))
		} else if err := redisconn.FirstError(t.unlink(ctx, names)); err != nil {
			return keys, err // every key has a copy on that master
		}
	}
	return failed, cause
}

func (t *Tier[V]) unlink(ctx context.Context, names []string) []*redis.Cmd {
	replies := t.redis.Do(ctx, t.config.Timeout, unlinks(names)...)
	t.countDeleted(replies)
	return replies
}

func unlinks(names []string) []redisconn.Call {
	calls := make([]redisconn.Call, len(names))
	for i, name := range names {
		calls[i] = redisconn.Command("unlink", name)
	}
	return calls
}

func (t *Tier[V]) countDeleted(replies []*redis.Cmd) {
	for _, reply := range replies {
		found, _ := reply.Uint64()
		t.counts.deleted.Add(found)
	}
}
