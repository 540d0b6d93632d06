//go:build linux

package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/testkit/relay"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	readers      = 8
	tappedPrefix = keepAllPrefix + "tapped:"
)

// tap counts the invalidations of tapped keys on their way to the clients that start
// from seed, whatever the nodes or the SDK say of them.
func (c *cluster) tap(arrivals *atomic.Int64) (seed string) {
	nodes := map[string]*grpc.ClientConn{}
	for _, n := range c.nodes {
		nodes[n.address()] = n.conn
	}
	return relay.Start(c.t, nodes, func(message *pb.Down) {
		for _, key := range message.GetInvalidate().GetKeys() {
			if strings.HasPrefix(string(key), tappedPrefix) {
				arrivals.Add(1)
			}
		}
	})
}

// reader is a client in the suite's process, with one cache.
type reader struct {
	*client.Client
	cache *client.Cache[int64]
}

func (c *cluster) addReader(seed string, number int, config client.CacheConfig[int64]) reader {
	linked := c.connectVia(seed, fmt.Sprint("reader", number))
	config.TTL = endlessTTL
	cache, err := client.NewCache(linked, config)
	require.NoError(c.t, err)
	return reader{linked, cache}
}

func TestAWriteReachesOnlyItsHolders(t *testing.T) {
	aloneInFullForm(t)
	c, capacity := newCluster(t), byForm(1000, 10_000)
	var arrivals atomic.Int64
	seed := c.tap(&arrivals)
	writer := c.connectVia(seed, "writer")
	var all []reader
	for i := range readers {
		all = append(all, c.addReader(seed, i, client.CacheConfig[int64]{
			Keep: client.KeepAll, MaxEntries: capacity, Load: func(context.Context, string) (int64, error) { return 0, nil },
		}))
	}
	cached := func() (values int) {
		for _, r := range all {
			values += r.Stats().Cached
		}
		return values
	}

	for _, turnovers := range []int{0, 10} {
		// Each reader ends on a part of its own, after it has held those of the others.
		parts := slices.Collect(slices.Chunk(kind{prefix: fmt.Sprint(tappedPrefix, turnovers, ":"), count: 12 * capacity}.keys(), capacity))
		for i, r := range all {
			require.NoError(t, r.Flush(t.Context())) // a client that has not heard of the last writes is refused some holds
			for back := turnovers; back >= 0; back-- {
				for keys := range slices.Chunk(parts[(i+back)%len(parts)], 500) {
					_, err := r.cache.GetMany(t.Context(), keys)
					require.NoError(t, err)
				}
			}
		}
		await(t, "the nodes list a hold for each value, and no other", func(context.Context) bool { return c.holds() == cached() })
		held, before := cached(), arrivals.Load()
		require.Greater(t, held, readers*capacity*9/10)

		// The parts that nobody holds go first, while the directory is full.
		for _, part := range slices.Backward(parts) {
			for keys := range slices.Chunk(part, 100) {
				require.NoError(t, writer.Invalidate(t.Context(), keys...))
			}
		}
		await(t, "every holder has dropped its values", func(context.Context) bool { return cached() == 0 })
		arrived, written := int(arrivals.Load()-before), len(parts)*capacity
		others := ratio(arrived-held, readers*written-held)
		t.Logf("after %d turnovers, %d writes reached all %d holders and %d others: %.3f%% of those", turnovers, written, held, arrived-held, 100*others)
		assert.GreaterOrEqual(t, arrived, held)
		assert.Less(t, others, 0.01)
	}
}

// holds returns how many holds all nodes list, of all clients.
func (c *cluster) holds() (total int) {
	for _, n := range c.nodes {
		for _, link := range c.links(n) {
			total += int(link.GetHolds())
		}
	}
	return total
}

func TestARareWriteCostsEachClientOneLoad(t *testing.T) {
	inParallel(t)
	const key, writes, goroutines = "pinned", 40, 10
	c := newCluster(t)
	_, err := c.nodes[0].api.Pin(t.Context(), &pb.PinRequest{App: app, Keys: []string{key}})
	require.NoError(t, err)
	var version atomic.Int64
	load := func(context.Context, string) (int64, error) {
		defer time.Sleep(10 * time.Millisecond) // so that the other goroutines come meanwhile
		return version.Load(), nil
	}
	writer := c.connect("writer")
	var all []reader
	for i := range readers {
		r := c.addReader(c.nodes[0].address(), i, client.CacheConfig[int64]{Load: load, Keep: []client.Keep{client.KeepHot, client.KeepAll}[i%2]})
		await(t, "the key is filled", func(context.Context) bool { return r.Stats().Cached == 1 })
		require.NoError(t, r.Flush(t.Context())) // by which its hold is granted
		all = append(all, r)
	}

	before := each(all, func(r reader) uint64 { return r.Stats().Loads })
	for range writes {
		want := version.Add(1)
		require.NoError(t, writer.Invalidate(t.Context(), key))
		var reading sync.WaitGroup
		for _, r := range slices.Repeat(all, goroutines) {
			reading.Go(func() {
				for range 3 {
					got, err := r.cache.Get(t.Context(), key)
					assert.NoError(t, err)
					assert.Equal(t, want, got)
				}
			})
		}
		reading.Wait()
	}
	var costs []float64
	for i, r := range all {
		costs = append(costs, ratio(r.Stats().Loads-before[i], writes))
	}
	t.Logf("loads for each of %d writes, by client: %.2f", writes, costs)
	assert.LessOrEqual(t, slices.Max(costs), 1.0)
}
