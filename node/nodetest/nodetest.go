// Package nodetest runs a real cluster inside a test: real gossip, gRPC and
// data directories, on free loopback ports.
//
//	cluster := nodetest.Start(t, 3, nodetest.Rules("shop", detector.Rule{Threshold: 10}))
//	c, err := client.New(client.Config{App: "shop", Nodes: cluster.Addrs()})
package nodetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/node"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const readyTimeout = time.Minute

// Option changes the configuration of a node.
type Option func(*node.Config)

// Rules gives an app its initial rules. It panics if they are not valid.
func Rules(app string, rules ...detector.Rule) Option {
	compiled, err := detector.Compile(rules)
	if err != nil {
		panic(err)
	}
	return func(config *node.Config) { config.InitialRules[app] = compiled }
}

// Cluster is a running cluster. Its nodes are numbered from 0, and named
// "node-0" and so on. Use it from the test's own goroutine.
type Cluster struct {
	t       testing.TB
	name    string
	options []Option
	configs []node.Config
	nodes   []*node.Node // nil while stopped
}

// Start starts a cluster, waits until its nodes all see each other, and stops
// it when the test ends.
func Start(t testing.TB, size int, options ...Option) *Cluster {
	t.Helper()
	// With a name of its own, it stays apart from a cluster that reuses its ports.
	c := &Cluster{t: t, name: "test-" + rand.Text()[:8], options: options}
	for range size {
		c.Add()
	}
	c.WaitReady()
	return c
}

// Add starts one more node, and returns its number.
func (c *Cluster) Add(options ...Option) int {
	c.t.Helper()
	i := len(c.nodes)
	config := node.Config{
		Name: fmt.Sprint("node-", i), Cluster: c.name, DataDir: c.t.TempDir(),
		Listen: freeport.Address(c.t), Gossip: freeport.Address(c.t), HTTP: freeport.Address(c.t),
		InitialRules: map[string]*detector.Rules{},
		Logger:       slog.New(slog.NewTextHandler(c.t.Output(), nil)),
	}
	for _, option := range c.options {
		option(&config)
	}
	c.configs, c.nodes = append(c.configs, config), append(c.nodes, nil)
	c.t.Cleanup(func() { c.Kill(i) })
	c.Restart(i, options...)
	return i
}

// Restart starts a stopped node again, with its name, data and addresses
// unless the options change them.
func (c *Cluster) Restart(i int, options ...Option) {
	c.t.Helper()
	config := c.configs[i]
	config.InitialRules = maps.Clone(config.InitialRules)
	config.Join = nil
	for j, other := range c.configs {
		if j != i {
			config.Join = append(config.Join, other.Gossip)
		}
	}
	for _, option := range options {
		option(&config)
	}
	started, err := node.Start(config)
	if err != nil {
		c.t.Fatalf("nodetest: start %s: %v", config.Name, err)
	}
	config.Gossip = started.GossipAddr()
	c.configs[i], c.nodes[i] = config, started
}

// Stop stops a node as SIGTERM would. It hands over its keys, and stays in the
// roster. An invalidation needs two running nodes until the roster has only one,
// so use Remove to shrink a cluster.
func (c *Cluster) Stop(i int) { c.end(i, (*node.Node).Close) }

// Kill stops a node as a crash would.
func (c *Cluster) Kill(i int) { c.end(i, (*node.Node).Kill) }

// Remove stops a node, and has the running nodes forget it.
func (c *Cluster) Remove(i int) {
	c.t.Helper()
	c.Stop(i)
	ctx, cancel := context.WithTimeout(c.t.Context(), readyTimeout)
	defer cancel()
	for j, n := range c.nodes {
		if n == nil {
			continue
		}
		for api := c.API(j); ; {
			_, err := api.ForgetMember(ctx, &pb.ForgetMemberRequest{Name: c.configs[i].Name})
			if code := status.Code(err); code == codes.OK || code == codes.NotFound {
				break
			}
			// Gossip may not have told this node of the stop yet.
			if status.Code(err) != codes.FailedPrecondition || !clock.Sleep(ctx, 10*time.Millisecond) {
				c.t.Fatalf("nodetest: forget %s: %v", c.configs[i].Name, err)
			}
		}
	}
}

func (c *Cluster) end(i int, how func(*node.Node) error) {
	if n := c.nodes[i]; n != nil {
		c.nodes[i] = nil
		if err := how(n); err != nil {
			c.t.Errorf("nodetest: stop %s: %v", c.configs[i].Name, err)
		}
	}
}

// WaitReady waits until each running node serves, and sees just the running nodes.
func (c *Cluster) WaitReady() {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), readyTimeout)
	defer cancel()
	for _, n := range c.nodes {
		if n == nil {
			continue
		}
		if err := n.WaitReady(ctx, len(c.Addrs())); err != nil {
			c.t.Fatalf("nodetest: %v", err)
		}
	}
}

// Node returns a node, or nil while it is stopped.
func (c *Cluster) Node(i int) *node.Node { return c.nodes[i] }

// DataDir returns a node's data directory. Remove it while the node is stopped to lose its disk.
func (c *Cluster) DataDir(i int) string { return c.configs[i].DataDir }

// Addrs returns the gRPC addresses of the running nodes.
func (c *Cluster) Addrs() (addrs []string) {
	for _, n := range c.nodes {
		if n != nil {
			addrs = append(addrs, n.Addr())
		}
	}
	return addrs
}

// API returns a client of a running node's public API. It is plaintext unless
// the options say otherwise.
func (c *Cluster) API(i int, options ...grpc.DialOption) pb.HotKeyServiceClient {
	c.t.Helper()
	plain := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()}
	conn, err := grpc.NewClient(c.nodes[i].Addr(), append(plain, options...)...)
	if err != nil {
		c.t.Fatalf("nodetest: %v", err)
	}
	c.t.Cleanup(func() { _ = conn.Close() })
	return pb.NewHotKeyServiceClient(conn)
}
