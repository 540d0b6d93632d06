package redisconn

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

// MaxBatch is the most calls that should go in one round trip.
const MaxBatch = 1000

// Masters returns a client of each master, by the Cluster's latest account.
func (c *Conn) Masters(ctx context.Context) ([]*redis.Client, error) {
	if err := c.discover(func(t trip) []*redis.Cmd { return c.insist(ctx, c.config.Timeout, t) }); err != nil {
		return nil, err
	}
	cluster := c.cluster.Load()
	if cluster == nil {
		return []*redis.Client{c.server}, nil
	}
	return ask(ctx, c, "cluster", func(ctx context.Context) (masters []*redis.Client, err error) {
		var mu sync.Mutex
		err = cluster.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			masters = append(masters, master)
			return nil
		})
		return masters, err
	})
}

// Scan returns one page of a master's names, and the cursor of the next.
func (c *Conn) Scan(ctx context.Context, master *redis.Client, pattern string, cursor uint64) (names []string, next uint64, err error) {
	page, err := ask(ctx, c, "scan", func(ctx context.Context) (*redis.ScanCmd, error) {
		page := master.Scan(ctx, cursor, pattern, MaxBatch)
		return page, page.Err()
	})
	if err != nil {
		return nil, 0, err
	}
	names, next = page.Val()
	return names, next, nil
}

// ask is Do for a command that has no key.
func ask[T any](ctx context.Context, c *Conn, command string, run func(context.Context) (T, error)) (T, error) {
	reply := c.insist(ctx, c.config.Timeout, trip{calls: []Call{{command: command}}, run: func(ctx context.Context) []*redis.Cmd {
		value, err := run(ctx)
		return []*redis.Cmd{redis.NewCmdResult(value, withoutKeys(command, err))}
	}})[0]
	value, _ := reply.Val().(T)
	return value, reply.Err()
}
