package redistest

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// MasterName is what a Sentinel group calls its master.
const MasterName = "main"

// Sentinel is a master, its replica and the sentinel that watches them.
type Sentinel struct {
	Master, Replica, Sentinel *Server
}

// StartSentinel starts a group, and waits until it could fail over.
func (p Program) StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	g := &Sentinel{Master: p.Start(t, "--repl-diskless-sync-delay", "0"), Sentinel: p.Start(t, "--sentinel")}
	g.Replica = p.Start(t, "--replicaof", host, g.Master.port)
	await(t, "the replica", func() error { return g.Replica.says("master_link_status:up", "info", "replication") })
	g.Sentinel.do("sentinel", "monitor", MasterName, host, g.Master.port, 1)
	g.Sentinel.do("sentinel", "set", MasterName, "failover-timeout", 3000)
	// A stall of the machine must neither cause a failover, nor put the sentinel off one for 30 s.
	g.downAfter(readyTimeout)
	g.Sentinel.do("sentinel", "debug", "tilt-trigger", readyTimeout.Milliseconds())
	await(t, "the sentinel", func() error { return g.Sentinel.says("master-link-status:ok", "sentinel", "replicas", MasterName) })
	return g
}

// Client returns a new client that follows the master, closed when the test ends.
func (g *Sentinel) Client() *redis.Client {
	return closing(g.Master.t, redis.NewFailoverClient(&redis.FailoverOptions{MasterName: MasterName, SentinelAddrs: []string{g.Sentinel.Addr()}}))
}

// Failover kills the master, and waits until the sentinel has promoted the replica.
func (g *Sentinel) Failover() {
	g.Master.t.Helper()
	g.Master.Kill()
	g.downAfter(time.Second)
	defer g.downAfter(readyTimeout)
	await(g.Master.t, "the failover", func() error {
		return g.Sentinel.says(g.Replica.port, "sentinel", "get-master-addr-by-name", MasterName)
	})
	g.Master, g.Replica = g.Replica, g.Master
}

func (g *Sentinel) downAfter(silence time.Duration) {
	g.Sentinel.do("sentinel", "set", MasterName, "down-after-milliseconds", silence.Milliseconds())
}
