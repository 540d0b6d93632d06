package rig

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/rulesfile"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// App is the app of all clients and rules.
const App = "bench"

// Cluster is some nodes that agree on their ring.
type Cluster struct {
	rig   *Rig
	Nodes []*Node
}

// StartCluster starts nodes with the app's rules, and with more flags of `hotkey serve`.
func (r *Rig) StartCluster(size int, rules []detector.Rule, flags ...string) *Cluster {
	compiled, err := detector.Compile(rules)
	require.NoError(r, err)
	path := filepath.Join(r.TempDir(), "rules.yaml")
	require.NoError(r, os.WriteFile(path, []byte(rulesfile.Format(rulesfile.File{App: App, Rules: compiled})), 0o600))
	flags = append([]string{"--initial-rules", path}, flags...)

	c := &Cluster{rig: r}
	for i := range size {
		c.Nodes = append(c.Nodes, r.startNode(fmt.Sprint("node", i+1), flags))
		if i == 0 {
			flags = append(flags, "--join", c.Nodes[0].Gossip)
		}
	}
	r.Await("the nodes to agree", func() bool {
		return c.Sum("hotkey_node_serving") == size && c.Sum("hotkey_nodes_live") == size*size
	})
	return c
}

// Sum adds up a metric over the nodes.
func (c *Cluster) Sum(metric string) (sum int) {
	for _, n := range c.Nodes {
		sum += n.Metric(metric)
	}
	return sum
}

// Count returns the reads of a key that its owner has counted in the window.
func (c *Cluster) Count(key string) int {
	answer, err := c.Nodes[0].API.Explain(c.rig.ctx, &pb.ExplainRequest{App: App, Key: key})
	require.NoError(c.rig, err)
	return int(answer.GetKey().GetCount())
}

// HotKeys returns the hot set, with its counts.
func (c *Cluster) HotKeys() []*pb.KeyCount {
	answer, err := c.Nodes[0].API.ListHotKeys(c.rig.ctx, &pb.ListHotKeysRequest{App: App})
	require.NoError(c.rig, err)
	require.Empty(c.rig, answer.GetUnreachable())
	return answer.GetKeys()
}

// Heat makes keys hot under the built-in threshold, by reporting that many reads of each.
func (c *Cluster) Heat(keys ...string) {
	request := &pb.ReportRequest{App: App}
	for _, key := range keys {
		request.Accesses = append(request.Accesses, &pb.Access{Key: key, Count: new(uint64(detector.DefaultThreshold))})
	}
	answer, err := c.Nodes[0].API.Report(c.rig.ctx, request)
	require.NoError(c.rig, err)
	require.Zero(c.rig, answer.GetDropped())
}

// Clients starts SDK clients in this process.
func (c *Cluster) Clients(n int) []*client.Client { return c.ClientsVia(c.Nodes[0].GRPC, n) }

// ClientsVia starts clients with a seed of the caller's, and waits until all hold a lease.
func (c *Cluster) ClientsVia(seed string, n int) (clients []*client.Client) {
	c.rig.Cleanup(func() {
		var closing sync.WaitGroup
		for _, sdk := range clients {
			closing.Go(func() { _ = sdk.Close() })
		}
		closing.Wait()
	})
	// In groups, so that the first attempts to link do not time out behind each other.
	for len(clients) < n {
		for range min(100, n-len(clients)) {
			sdk, err := client.New(client.Config{App: App, Nodes: []string{seed}, Logger: slog.New(slog.DiscardHandler)})
			require.NoError(c.rig, err)
			clients = append(clients, sdk)
		}
		c.rig.Await("the clients' leases", func() bool {
			return !slices.ContainsFunc(clients, func(sdk *client.Client) bool {
				stats := sdk.Stats()
				return !stats.Leased || stats.Links != len(c.Nodes)
			})
		})
	}
	return clients
}

// Settle waits until the nodes have counted all reads of some clients, and
// fails if a client has ever dropped one.
func (r *Rig) Settle(clients ...*client.Client) {
	for _, sdk := range clients {
		require.NoError(r, sdk.Flush(r.ctx))
		require.Zero(r, sdk.Stats().DroppedReports, "a client dropped counts")
	}
}
