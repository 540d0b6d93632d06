package redisconn

import (
	"context"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// successor is the replica that has replaced a Cluster's master, until go-redis hears of it.
//
// go-redis asks a random member for the slots. If that is the frozen master, it
// learns nothing for the next 5 or 10 s.
type successor struct {
	client  atomic.Pointer[redis.Client]
	seeking atomic.Bool
}

// seek asks a replica of the key's slot, in the background, whether it has been promoted.
func (s *successor) seek(ctx context.Context, cluster *redis.ClusterClient, key string) {
	// With ClusterSlots set it may be no real Cluster, whose members redirect what is not theirs.
	if cluster.Options().ClusterSlots != nil || !s.seeking.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer s.seeking.Store(false)
		master, _ := cluster.MasterForKey(ctx, key)
		replica, err := cluster.SlaveForKey(ctx, key)
		if err != nil || replica == master {
			return
		}
		hello := redis.NewMapStringInterfaceCmd(ctx, "hello") // which no ACL forbids
		if replica.Process(ctx, hello) == nil && hello.Val()["role"] == "master" {
			s.client.Store(replica)
		}
	}()
}

// clientFor returns the client that reaches a trip's master.
func (c *Conn) clientFor(ctx context.Context, t trip) redis.UniversalClient {
	cluster := c.cluster.Load()
	if cluster == nil {
		return c.server
	}
	if promoted := c.breaker(ctx, t).successor.client.Load(); promoted != nil {
		return promoted
	}
	return cluster
}

// reroute looks for another way to the keys of a trip that has failed.
func (c *Conn) reroute(ctx context.Context, cluster *redis.ClusterClient, t trip) {
	// A frozen master sends no redirect, so go-redis would keep its slots for a minute.
	cluster.ReloadState(ctx)
	if t.master != "" {
		s := &c.breaker(ctx, t).successor
		if promoted, ok := t.via.(*redis.Client); ok {
			s.client.CompareAndSwap(promoted, nil)
		}
		s.seek(context.WithoutCancel(ctx), cluster, t.calls[0].Key())
	}
}
