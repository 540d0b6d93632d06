package node_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/race"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func requireFailure(t *testing.T, n *node.Node, want string) {
	t.Helper()
	select {
	case <-n.Done():
		require.ErrorContains(t, n.Close(), want)
	case <-bounded(t).Done():
		t.Fatal("the node did not stop")
	}
}

func TestNodesThatStartBeforeTheirSeedMergeOnceItIsThere(t *testing.T) {
	t.Parallel()
	seed := freeport.Address(t)
	_, port, _ := net.SplitHostPort(seed)
	var nodes []*node.Node
	for _, name := range []string{"a", "b", "c"} {
		nodes = append(nodes, startNode(t, node.Config{Name: name, Join: []string{"localhost:" + port}}))
	}
	conn := dialNode(t, nodes[0].Addr())
	_, err := pb.NewHotKeyServiceClient(conn).Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Keys: []string{"key"}})
	requireStatus(t, err, codes.Unavailable, "waiting to be admitted")
	health := func() healthpb.HealthCheckResponse_ServingStatus {
		response, _ := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		return response.GetStatus()
	}
	require.Equal(t, healthpb.HealthCheckResponse_NOT_SERVING, health())

	nodes = append(nodes, startNode(t, node.Config{Name: "seed", Gossip: seed}))
	for _, n := range nodes {
		require.NoError(t, n.WaitReady(bounded(t), 4))
	}
	eventually(t, "it is healthy", func() bool { return health() == healthpb.HealthCheckResponse_SERVING })
}

func TestANodeOfAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	first := startNode(t, node.Config{Name: "a", Cluster: "live"})
	stranger := startNode(t, node.Config{Name: "b", Cluster: "staging", Join: []string{first.GossipAddr()}})
	requireFailure(t, stranger, `is in cluster "live", and this node's --cluster is "staging"`)
	require.NoError(t, first.WaitReady(bounded(t), 1))
}

func TestASecondNodeOfOneNameIsRefused(t *testing.T) {
	t.Parallel()
	first := startNode(t, node.Config{Name: "a"})
	second := startNode(t, node.Config{Name: "b", Join: []string{first.GossipAddr()}})
	require.NoError(t, second.WaitReady(bounded(t), 2))
	c := sdkClient(t, first.Addr())
	requireFailure(t, startNode(t, node.Config{Name: "b", Join: []string{first.GossipAddr()}}), `the name "b" is in use`)
	require.NoError(t, second.WaitReady(bounded(t), 2))
	eventually(t, "the roster is whole", func() bool { return c.Stats().Leased })
}

func TestAReplacedNodeThatComesBackLeavesItsSuccessorAlone(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	cluster.Stop(1)
	successor := cluster.Add(func(config *node.Config) { config.Name = "node-1" })
	cluster.WaitReady()

	returned := startNode(t, node.Config{
		Name: "node-1", Cluster: listMembers(t, cluster.API(0)).GetCluster(),
		DataDir: cluster.DataDir(1), Join: []string{cluster.Node(0).GossipAddr()},
	})
	requireFailure(t, returned, `the name "node-1" is in use`)
	cluster.WaitReady()
	pin(t, cluster.API(successor), "sale")
	cluster.Stop(successor)
	editState(t, cluster.DataDir(successor), func(state *pb.StoredState) {
		require.EqualValues(t, 1, wire.DecodeRoster(state.GetRoster())[state.GetId()].Generation, "it was never retired")
	})
}

func TestMembersShowsAMissingNodeUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	api, other := cluster.API(0), cluster.API(1)
	forget := func(name string) error {
		_, err := api.ForgetMember(t.Context(), &pb.ForgetMemberRequest{Name: name})
		return err
	}
	missing := func() []*pb.Member {
		members, _ := other.ListMembers(t.Context(), &pb.ListMembersRequest{})
		return members.GetMissing()
	}
	requireStatus(t, forget("node-2"), codes.FailedPrecondition, "is alive")
	requireStatus(t, forget("node-9"), codes.NotFound, "no node named")
	cluster.Kill(2)
	cluster.WaitReady()
	require.Equal(t, "node-2", missing()[0].GetName())
	require.NoError(t, forget("node-2"))
	eventually(t, "the others forget it too", func() bool { return len(missing()) == 0 })

	cluster.Restart(2)
	cluster.WaitReady()
}

func memberNames(members []*pb.Member) (names []string) {
	for _, member := range members {
		names = append(names, member.GetName())
	}
	return names
}

func listMembers(t *testing.T, api pb.HotKeyServiceClient) *pb.ListMembersResponse {
	members, _ := api.ListMembers(t.Context(), &pb.ListMembersRequest{})
	return members
}

func TestAStoppedNodeHandsOverItsKeysButStaysInTheRoster(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, hourly(5))
	api := cluster.API(0)
	report(t, api, 5, keyRange(30, 1)...)
	cluster.Stop(1)
	cluster.Stop(2)
	eventually(t, "the last node has all hot keys", func() bool { return len(hotCounts(t, api)) == 30 })
	eventually(t, "both are missing", func() bool {
		return slices.Equal([]string{"node-1", "node-2"}, memberNames(listMembers(t, api).GetMissing()))
	})

	cluster.Stop(0)
	cluster.Restart(1)
	cluster.WaitReady() // with nobody's consent
	cluster.Remove(2)
	require.Equal(t, []string{"node-0"}, memberNames(listMembers(t, cluster.API(1)).GetMissing()))
}

func TestANewNodeTakesNoKeysUntilTwoNodesHaveAdmittedIt(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, hourly(5))
	cluster.Stop(1)
	cluster.Stop(2)
	cluster.Add()
	api := cluster.API(0)
	eventually(t, "it waits", func() bool {
		members := listMembers(t, api).GetMembers()
		return len(members) == 2 && members[1].GetState() == pb.MemberState_MEMBER_STATE_JOINING
	})
	report(t, api, 5, keyRange(30, 1)...)
	require.Len(t, hotCounts(t, api), 30)
	cluster.Restart(1)
	cluster.WaitReady()
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	inUse, otherCluster, damaged := t.TempDir(), t.TempDir(), t.TempDir()
	running := startNode(t, node.Config{Name: "a", DataDir: inUse})
	require.NoError(t, startNode(t, node.Config{Name: "a", DataDir: otherCluster, Cluster: "live"}).Close())
	require.NoError(t, os.WriteFile(filepath.Join(damaged, "state.json"), []byte("{"), 0o600))
	for want, config := range map[string]node.Config{
		"--listen: .*address already in use": {Listen: running.Addr()},
		"--http: .*address already in use":   {HTTP: running.HTTPAddr()},
		"--gossip: .*address already in use": {Gossip: running.GossipAddr()},
		"--listen .*--insecure":              {Listen: "0.0.0.0:0"},
		"--gossip .*--insecure":              {Gossip: ":0"},
		"--join .* is not the HOST:PORT":     {Join: []string{"node-1"}},
		"--gossip-advertise .* not an IP":    {GossipAdvertise: "localhost:7501"},
		"--memory":                           {Memory: 256},
		"in use by another node":             {DataDir: inUse},
		`belongs to cluster "live"`:          {DataDir: otherCluster},
		"state.json is damaged":              {DataDir: damaged},
	} {
		if config.Name = "b"; config.DataDir == "" {
			config.DataDir = t.TempDir()
		}
		_, err := node.Start(config)
		require.Regexp(t, want, err)
	}
}

// breakDisk makes every write to a running node's data directory fail.
func breakDisk(t *testing.T, dir string) (mend func()) {
	require.NoError(t, os.Rename(dir, dir+".away"))
	return func() { require.NoError(t, os.Rename(dir+".away", dir)) }
}

func awaitMetric(t *testing.T, n *node.Node, line string) {
	t.Helper()
	eventually(t, line, func() bool {
		response, err := http.Get("http://" + n.HTTPAddr() + "/metrics")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return strings.Contains(string(body), "\n"+line+"\n")
	})
}

func TestNodesThatCannotStoreSaySoAndGoOnDetecting(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, hourly(5))
	mend := []func(){breakDisk(t, cluster.DataDir(0)), breakDisk(t, cluster.DataDir(1))}
	awaitMetric(t, cluster.Node(0), "hotkey_node_storing 0") // before any change has needed the disk
	requireStatus(t, applyThreshold(t, cluster.API(2), 1), codes.Unavailable, "node-1: cannot write to the data directory")

	cluster.Stop(2)
	cluster.WaitReady()
	api := cluster.API(0)
	report(t, api, 5, keyRange(30, 1)...)
	require.Len(t, hotCounts(t, api), 30)
	cluster.Restart(2)
	cluster.WaitReady()

	for i := range mend {
		mend[i]()
		awaitMetric(t, cluster.Node(i), "hotkey_node_storing 1")
	}
	require.NoError(t, applyThreshold(t, api, 1))
}

func TestANodeStartsOnADiskThatItCannotWrite(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, hourly(5))
	cluster.Stop(0)
	// The store reads through a link, but does not replace one.
	file := filepath.Join(cluster.DataDir(0), "state.json")
	require.NoError(t, os.Rename(file, file+".real"))
	require.NoError(t, os.Symlink(file+".real", file))
	for range 2 {
		cluster.Stop(0)
		cluster.Restart(0)
		cluster.WaitReady()
	}
	awaitMetric(t, cluster.Node(0), "hotkey_node_storing 0")
	pin(t, cluster.API(0), "sale")
	cluster.Stop(1)
	cluster.Stop(2)
	cluster.WaitReady()
	api := cluster.API(0)
	report(t, api, 5, keyRange(30, 1)...)
	require.Len(t, hotCounts(t, api), 31)
}

func TestANodeRejoinsAClusterWithLargeHotSets(t *testing.T) {
	if testing.Short() || race.Enabled {
		t.Skip("it moves a gigabyte")
	}
	const apps, count = 6, 10_000
	var options []nodetest.Option
	for i := range apps {
		options = append(options, nodetest.Rules(fmt.Sprint("app", i), detector.Rule{Threshold: 1, Window: time.Hour, Hold: time.Hour}))
	}
	cluster := nodetest.Start(t, 3, append(options, func(config *node.Config) { config.MaxHotKeys = 2 * count })...)
	api, keys := cluster.API(0), keyRange(count, detector.MaxKeyLen)
	for i := range apps {
		for page := range slices.Chunk(keys, 200) {
			request := &pb.ReportRequest{App: fmt.Sprint("app", i)}
			for _, key := range page {
				request.Accesses = append(request.Accesses, &pb.Access{Key: key})
			}
			_, err := api.Report(t.Context(), request)
			require.NoError(t, err)
		}
	}
	requireAll := func(n *node.Node) {
		for i := range apps {
			awaitMetric(t, n, fmt.Sprintf(`hotkey_app_hot_keys{app="app%d"} %d`, i, count))
		}
	}
	requireAll(cluster.Node(1))
	bystander := sdkClient(t, cluster.Addrs()[0])

	cluster.Stop(2)
	cluster.Restart(2)
	cluster.WaitReady()
	for i := range 3 {
		requireAll(cluster.Node(i))
	}
	eventually(t, "another app has its lease", func() bool { return bystander.Stats().Leased && bystander.Stats().Links == 3 })
}
