//go:build linux

package faults

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/testkit/history"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

const (
	// patience bounds each wait for something that must happen.
	patience = time.Minute
	founders = 3
)

// cluster is a scenario's nodes, running or not.
type cluster struct {
	*network
	nodes []*node
}

// node is a host and a data directory, which outlive each `hotkey serve` on them.
type node struct {
	*host
	*process  // nil while it is stopped
	name, dir string
	log       *os.File
	conn      *grpc.ClientConn
	api       pb.HotKeyServiceClient
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{network: newNetwork(t)}
	for range founders {
		c.addNode()
	}
	c.serve(c.nodes...)
	c.awaitMembers(c.nodes...)
	return c
}

func (c *cluster) addNode() *node {
	n := &node{host: c.addHost(), name: fmt.Sprint("node", len(c.nodes)+1), dir: c.t.TempDir()}
	n.log = openLog(c.t, n.name)
	require.NoError(c.t, os.WriteFile(n.rulesFile(), []byte(rules), 0o600))
	var err error
	eager := backoff.Config{BaseDelay: 50 * time.Millisecond, MaxDelay: 50 * time.Millisecond}
	n.conn, err = grpc.NewClient("passthrough:///"+n.address(), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: eager, MinConnectTimeout: patience}))
	require.NoError(c.t, err)
	c.t.Cleanup(func() { n.conn.Close() })
	n.api = pb.NewHotKeyServiceClient(n.conn)
	c.nodes = append(c.nodes, n)
	return n
}

func (n *node) address() string   { return n.ip + ":7401" }
func (n *node) gossip() string    { return n.ip + ":7501" }
func (n *node) rulesFile() string { return filepath.Join(n.dir, "rules.yaml") }

func (c *cluster) serve(nodes ...*node) {
	seeds := strings.Join(each(c.nodes[:founders], (*node).gossip), ",")
	for _, n := range nodes {
		cmd := n.command(os.Getenv(binaryVariable), "serve", "--name", n.name, "--insecure",
			"--listen", n.address(), "--gossip", n.gossip(), "--http", n.ip+":7601", "--join", seeds,
			"--data", filepath.Join(n.dir, "data"), "--initial-rules", n.rulesFile())
		cmd.Stderr = n.log
		n.process = start(c.t, cmd)
	}
}

// stop sends a signal to all the nodes at once, and waits until they have gone.
func (c *cluster) stop(signal syscall.Signal, nodes ...*node) {
	for _, n := range nodes {
		n.signal(signal)
	}
	for _, n := range nodes {
		c.awaitExit(n)
	}
}

// forget takes stopped nodes off the roster.
func (c *cluster) forget(nodes ...*node) {
	running := c.running()
	c.awaitMembers(running...)
	for _, n := range nodes {
		_, err := running[0].api.ForgetMember(c.t.Context(), &pb.ForgetMemberRequest{Name: n.name})
		require.NoError(c.t, err)
	}
}

func (c *cluster) awaitExit(n *node) {
	state := n.wait()
	require.True(c.t, state.Success() || state.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL, "%s: %v", n.name, state)
	n.process = nil
}

// awaitMembers waits until each of the nodes sees just these nodes, all serving.
func (c *cluster) awaitMembers(nodes ...*node) {
	c.t.Helper()
	want := names(nodes)
	for _, n := range nodes {
		await(c.t, fmt.Sprint(n.name, " sees ", want), func(ctx context.Context) bool {
			response, _ := n.api.ListMembers(ctx, &pb.ListMembersRequest{})
			return slices.EqualFunc(response.GetMembers(), want, func(member *pb.Member, name string) bool {
				return member.GetName() == name && member.GetState() == pb.MemberState_MEMBER_STATE_SERVING
			})
		})
	}
}

// links returns what a node says of its clients.
func (c *cluster) links(n *node) []*pb.ClientInfo {
	response, err := n.api.ListClients(c.t.Context(), &pb.ListClientsRequest{App: app})
	require.NoError(c.t, err)
	return response.GetClients()
}

// relinks returns a fault from some time until each link that has broken since.
// A busy machine can pause a client until a node gives it up, so the short form allows for that.
func (c *cluster) relinks(since time.Time, linked int) (faults []history.Fault) {
	if !testing.Short() {
		return nil
	}
	for _, n := range c.nodes {
		var links []*pb.ClientInfo
		await(c.t, n.name+" has all its clients", func(context.Context) bool { links = c.links(n); return len(links) == linked })
		for _, link := range links {
			if made := now().Add(-link.GetLinkedFor().AsDuration()); made.After(since) {
				c.t.Logf("%s lost its link to %s, which counts as a fault", link.GetName(), n.name)
				faults = append(faults, history.Fault{Start: since, End: made})
			}
		}
	}
	return faults
}

// calledSlow reports whether the node's log says that it gave a client a short lease.
func (n *node) calledSlow(client string) bool {
	log, err := os.ReadFile(n.log.Name())
	require.NoError(n.host.t, err)
	return regexp.MustCompile("short lease.* client=" + client + " ").Match(log)
}

// connect returns a client in the suite's own process, where no fault of the network reaches.
func (c *cluster) connect(name string) *client.Client {
	return c.connectVia(c.nodes[0].address(), name)
}

func (c *cluster) connectVia(seed, name string) *client.Client {
	log := slog.New(slog.NewTextHandler(openLog(c.t, name), nil))
	linked, err := client.New(client.Config{App: app, Name: name, Nodes: []string{seed}, Logger: log})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = linked.Close() }) // its nodes may be dead
	await(c.t, name+" has a lease", func(context.Context) bool { return linked.Stats().Leased && linked.Stats().Links == len(c.nodes) })
	return linked
}

func (c *cluster) running() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.process == nil })
}

// owners says which node owns each key while all nodes are up.
func (c *cluster) owners() func(key string) *node {
	table := ring.Place(names(c.nodes))
	return func(key string) *node { return c.nodes[table.Owner(ring.Hash(key))] }
}

// keysOf returns keys with a prefix that a node owns while all nodes are up.
func (c *cluster) keysOf(owner *node, prefix string, count int) (keys []string) {
	ownerOf := c.owners()
	for i := 0; len(keys) < count; i++ {
		if key := fmt.Sprint(prefix, i); ownerOf(key) == owner {
			keys = append(keys, key)
		}
	}
	return keys
}

func names(nodes []*node) []string { return each(nodes, func(n *node) string { return n.name }) }

func each[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func await(t *testing.T, what string, holds func(context.Context) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for !holds(ctx) {
		require.True(t, clock.Sleep(ctx, 50*time.Millisecond), "gave up waiting until %s", what)
	}
}
