package redistest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

// StartClusterWithReplicas is StartCluster with a replica of each master. The flags
// are for every server. Redis promotes a replica by itself after its node timeout of
// 15 s, or that of "--cluster-node-timeout"; Promote does so at once.
func (p Program) StartClusterWithReplicas(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	flags = append([]string{"--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"}, flags...)
	c := p.StartCluster(t, flags...)
	for range c.Masters {
		replica := c.start(flags)
		c.meet(replica)
		c.Replicas = append(c.Replicas, replica)
	}
	for i, replica := range c.Replicas {
		id := c.Masters[i].id()
		await(t, "the replica's master", func() error { return replica.says("OK", "cluster", "replicate", id) })
	}
	for i, replica := range c.Replicas {
		await(t, "the replica", func() error { return replica.says("master_link_status:up", "info", "replication") })
		await(t, "the cluster", func() error { return replica.says("cluster_state:ok", "cluster", "info") })
		id, masterID := replica.id(), c.Masters[i].id()
		for _, s := range slices.Concat(c.Masters, c.Replicas) {
			await(t, "news of the replica", func() error { return s.says(id, "cluster", "replicas", masterID) })
		}
	}
	for _, s := range slices.Concat(c.Masters, c.Replicas) {
		await(t, "the replicas' health", func() error {
			if s.says("loading", "cluster", "shards") == nil {
				return errors.New("a replica is still loading")
			}
			return nil
		})
	}
	return c
}

// Promote gives a master's slots to its replica, without a word to that master,
// which may be frozen or killed. The two change places in Masters and Replicas.
func (c *Cluster) Promote(master *Server) {
	c.t.Helper()
	i := slices.Index(c.Masters, master)
	replica := c.Replicas[i]
	replica.do("cluster", "failover", "takeover")
	await(c.t, "the promotion", func() error { return replica.says("role:master", "info", "replication") })
	c.Masters[i], c.Replicas[i] = replica, master
	for slot, owner := range c.owners {
		if owner == master {
			c.owners[slot] = replica
		}
	}
}

// Failover kills a master, promotes its replica, and waits until the other servers have heard.
func (c *Cluster) Failover(master *Server) {
	c.t.Helper()
	replica := c.Replicas[slices.Index(c.Masters, master)]
	master.Kill()
	c.Promote(master)
	for _, s := range slices.Concat(c.Masters, c.Replicas) {
		if s != master && s != replica {
			await(c.t, "news of the promotion", func() error {
				return s.says(fmt.Sprintf("%s@%s master", replica.Addr(), replica.busPort), "cluster", "nodes")
			})
		}
	}
}

func (s *Server) id() string { return fmt.Sprint(s.do("cluster", "myid").Val()) }
