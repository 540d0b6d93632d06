package redisconn

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Tags hash to the middles of the eighths of a Cluster's slots. They are part of the tier's stored format.
var Tags = [...]string{"bq", "wk", "ss", "fi", "ci", "vs", "rk", "gq"}

// Clustered reports whether Redis is a Cluster. It is sure once any call has succeeded.
func (c *Conn) Clustered() bool { return c.cluster.Load() != nil }

// TagPerMaster returns one of Tags for each master that has any, as the slots lie now.
func (c *Conn) TagPerMaster(ctx context.Context) []string {
	_ = c.discover(func(t trip) []*redis.Cmd { // without it, all tags count as one master's
		t.optional = true
		return c.attempt(ctx, t)
	})
	byMaster := map[string]string{}
	for _, tag := range Tags {
		byMaster[c.masterOf(ctx, tag)] = tag
	}
	return slices.Collect(maps.Values(byMaster))
}

// masterOf returns the address of a key's master in a Cluster, or "". It does not
// contact Redis, since go-redis has the slots at hand after discovery.
func (c *Conn) masterOf(ctx context.Context, key string) string {
	if cluster := c.cluster.Load(); cluster != nil && c.discovered.Load() {
		if master, err := cluster.MasterForKey(ctx, key); err == nil {
			return master.Options().Addr
		}
	}
	return ""
}

// discover learns, before the first call, whether Redis is a Cluster and where its slots are.
func (c *Conn) discover(run func(trip) []*redis.Cmd) error {
	if c.discovered.Load() {
		return nil
	}
	// A member redirects some of these. Unlike CLUSTER and INFO, they are open to
	// every user of ours, and a proxy in front of a Cluster answers them.
	probes := make([]Call, len(Tags))
	for i, tag := range Tags {
		probes[i] = Command("pttl", c.config.Prefix+"{"+tag+"}")
	}
	return FirstError(run(trip{calls: probes, run: func(ctx context.Context) []*redis.Cmd {
		err := c.locate(ctx, probes)
		if err == nil {
			c.discovered.Store(true)
		}
		return failed(len(probes), err)
	}}))
}

func (c *Conn) locate(ctx context.Context, probes []Call) error {
	if !c.Clustered() {
		switch err := FirstError(pipeline(ctx, c.server, probes)); {
		case refusedWith(err, "MOVED"):
			c.joinCluster()
		case refusedWith(err, "NOPERM"): // a redirect of a later call will tell
			return nil
		default:
			return err
		}
	}
	// Any error but that of one failed master means that the slots are unknown.
	_, err := c.cluster.Load().MasterForKey(ctx, probes[0].Key())
	if errors.Is(err, redis.ErrClusterTopologyUnhealthy) {
		return nil
	}
	return withoutKeys("cluster", err)
}

// joinCluster reaches the whole Cluster of which the user's client knows one member.
func (c *Conn) joinCluster() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Clustered() {
		return
	}
	o := c.server.Options()
	cluster := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{o.Addr}, Dialer: o.Dialer, TLSConfig: o.TLSConfig, OnConnect: o.OnConnect,
		Protocol: o.Protocol, ClientName: o.ClientName, DisableIdentity: o.DisableIdentity, PoolSize: o.PoolSize,
		Username: o.Username, Password: o.Password, CredentialsProvider: o.CredentialsProvider,
		CredentialsProviderContext: o.CredentialsProviderContext, StreamingCredentialsProvider: o.StreamingCredentialsProvider,
	})
	runtime.AddCleanup(c, func(cluster *redis.ClusterClient) { _ = cluster.Close() }, cluster)
	c.discovered.Store(false)
	c.cluster.Store(cluster)
	c.config.Logger.Info("hotkey: this Redis server is a member of a Cluster, so all its masters are used", "address", o.Addr)
}
