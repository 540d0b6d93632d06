package redistest

import (
	"context"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
)

const slots = 16384

// Cluster is a Redis Cluster of three masters, each with a third of the slots.
type Cluster struct {
	Masters []*Server
	// Replicas has the replica of each master, or is empty.
	Replicas []*Server
	t        testing.TB
	program  Program
	owners   [slots]*Server
}

// StartCluster starts a cluster, and waits until every master serves. The flags are for every server.
func (p Program) StartCluster(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	const size = 3
	c := &Cluster{t: t, program: p}
	for i := range size {
		s := c.start(flags)
		add := []any{"cluster", "addslots"}
		for slot := i * slots / size; slot < (i+1)*slots/size; slot++ {
			add, c.owners[slot] = append(add, slot), s
		}
		s.do(add...)
		s.do("cluster", "set-config-epoch", i+1)
		c.meet(s)
		c.Masters = append(c.Masters, s)
	}
	for _, s := range c.Masters {
		await(t, "the cluster", func() error { return s.says("cluster_state:ok", "cluster", "info") })
	}
	return c
}

func (c *Cluster) start(flags []string) *Server {
	return c.program.Start(c.t, append([]string{"--cluster-enabled", "yes"}, flags...)...)
}

func (c *Cluster) meet(s *Server) {
	for _, other := range slices.Concat(c.Masters, c.Replicas) {
		s.do("cluster", "meet", host, other.port, other.busPort)
	}
}

// Addrs returns the masters' addresses.
func (c *Cluster) Addrs() (addrs []string) {
	for _, s := range c.Masters {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

// Client returns a new client with go-redis's defaults, closed when the test ends.
func (c *Cluster) Client() *redis.ClusterClient {
	return closing(c.t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs()}))
}

// Slot returns the slot of a key.
func (c *Cluster) Slot(key string) int {
	c.t.Helper()
	return int(c.Masters[0].do("cluster", "keyslot", key).Val().(int64))
}

// Owner returns the master of a slot.
func (c *Cluster) Owner(slot int) *Server { return c.owners[slot] }

// Move moves a slot and its keys to another master, by the steps of a live reshard.
func (c *Cluster) Move(slot int, to *Server) {
	c.t.Helper()
	from := c.owners[slot]
	if from == to {
		return
	}
	toID := to.id()
	to.do("cluster", "setslot", slot, "importing", from.id())
	from.do("cluster", "setslot", slot, "migrating", toID)
	for {
		keys, err := from.admin.ClusterGetKeysInSlot(context.Background(), slot, 100).Result()
		must(c.t, err)
		if len(keys) == 0 {
			break
		}
		for _, key := range keys {
			from.do("migrate", host, to.port, key, 0, readyTimeout.Milliseconds())
		}
	}
	for _, s := range append([]*Server{to, from}, c.Masters...) {
		s.do("cluster", "setslot", slot, "node", toID)
	}
	c.owners[slot] = to
}
