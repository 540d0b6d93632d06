package node_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/internal/store"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func tryPin(t *testing.T, api pb.HotKeyServiceClient, key string) error {
	_, err := api.Pin(t.Context(), &pb.PinRequest{App: app, Keys: []string{key}})
	return err
}

func pin(t *testing.T, api pb.HotKeyServiceClient, key string) {
	t.Helper()
	require.NoError(t, tryPin(t, api, key))
}

// requireStored requires a threshold and a number of pins, from every running node.
func requireStored(t *testing.T, cluster *nodetest.Cluster, threshold uint32, pins int) {
	t.Helper()
	cluster.WaitReady()
	for _, address := range cluster.Addrs() {
		stored := getRules(t, pb.NewHotKeyServiceClient(dialNode(t, address)))
		require.Len(t, stored.GetRules(), 1)
		require.Equal(t, threshold, stored.GetRules()[0].GetThreshold())
		require.Len(t, stored.GetPins(), pins)
	}
}

func loseDisk(t *testing.T, cluster *nodetest.Cluster, i int) {
	cluster.Kill(i)
	require.NoError(t, os.RemoveAll(cluster.DataDir(i)))
}

// editState changes what a stopped node has stored.
func editState(t *testing.T, dir string, edit func(*pb.StoredState)) {
	disk, state, err := store.Open(dir)
	require.NoError(t, err)
	defer disk.Close()
	edit(state)
	require.NoError(t, disk.Save(state))
}

func TestStopsDoNotShrinkTheMajority(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	cluster.Stop(0)
	require.NoError(t, applyThreshold(t, cluster.API(2), 7))
	cluster.Stop(1)
	requireStatus(t, applyThreshold(t, cluster.API(2), 8), codes.Unavailable, "needs 2 of the roster's 3 nodes")
	cluster.Stop(2)
	cluster.Restart(0)
	cluster.Restart(1)
	cluster.WaitReady()
	pin(t, cluster.API(0), "sale")
	cluster.Restart(2)
	requireStored(t, cluster, 7, 1)
}

func TestAnEmptyNodeHasNoVoteUntilItHasCaughtUp(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	cluster.Kill(2)
	require.NoError(t, applyThreshold(t, cluster.API(0), 7))
	cluster.Kill(0)
	loseDisk(t, cluster, 1)
	cluster.Restart(2)
	cluster.Restart(1)
	api := cluster.API(2)
	eventually(t, "the two have met", func() bool { return len(listMembers(t, api).GetMembers()) == 2 })
	requireStatus(t, tryPin(t, api, "sale"), codes.Unavailable, "needs 2 of the roster's 3 nodes")
	report(t, api, 1000, keyRange(30, 1)...)
	require.Len(t, hotCounts(t, api), 30, "detection needs no majority")

	cluster.Restart(0)
	cluster.WaitReady()
	pin(t, api, "sale")
	requireStored(t, cluster, 7, 1)
}

func TestEveryDiskCanBeReplacedInTurn(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	require.NoError(t, applyThreshold(t, cluster.API(0), 7))
	for i := range 3 {
		loseDisk(t, cluster, i)
		cluster.Restart(i)
		cluster.WaitReady()
	}
	pin(t, cluster.API(0), "sale")
	requireStored(t, cluster, 7, 1)
}

func TestAClusterShrinksToOneNode(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	require.NoError(t, applyThreshold(t, cluster.API(0), 7))
	cluster.Stop(1)
	cluster.Remove(2)
	cluster.Remove(1)
	pin(t, cluster.API(0), "sale")
	cluster.Stop(0)
	cluster.Restart(0)
	requireStored(t, cluster, 7, 1)
}

func TestOnlyAnOperatorGivesUpAMajorityOfDisks(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	api := cluster.API(0)
	require.NoError(t, applyThreshold(t, api, 7))
	loseDisk(t, cluster, 1)
	loseDisk(t, cluster, 2)
	cluster.Restart(1)
	cluster.Restart(2)
	cluster.WaitReady()
	requireStatus(t, tryPin(t, api, "sale"), codes.FailedPrecondition, "run `hotkey forget node-")
	awaitMetric(t, cluster.Node(1), "hotkey_node_voting 0")

	_, err := api.ForgetMember(t.Context(), &pb.ForgetMemberRequest{Name: "node-1"})
	require.NoError(t, err)
	pin(t, api, "sale")
	requireStored(t, cluster, 7, 1)
}

func TestAStartFreesWhatACrashLeftOfItsWrites(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{".tmp-state.json123", ".tmp-apps456", ".tmp-notes"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	startNode(t, node.Config{Name: "a", DataDir: dir})
	require.NoFileExists(t, filepath.Join(dir, ".tmp-state.json123"))
	require.NoFileExists(t, filepath.Join(dir, ".tmp-apps456"))
	require.FileExists(t, filepath.Join(dir, ".tmp-notes"))
}

// A node of format 1 retired itself on SIGTERM, and the last one took writes alone.
func TestNodesThatLeftInFormat1ComeBackWhole(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	require.NoError(t, applyThreshold(t, cluster.API(2), 7))
	left := map[string]bool{}
	for i := range 3 {
		cluster.Stop(i)
		editState(t, cluster.DataDir(i), func(state *pb.StoredState) {
			left[state.GetId()], state.Admitted, state.Election = true, false, nil
			for _, entry := range state.GetRoster() {
				entry.Retired = left[entry.GetId()]
			}
			if i < 2 {
				state.Records, state.Reserved = nil, nil
			} else {
				state.GetRecords()[0].Epoch = nil
			}
		})
	}
	cluster.Restart(0)
	cluster.Restart(1)
	cluster.WaitReady()
	requireStatus(t, tryPin(t, cluster.API(0), "sale"), codes.Unavailable, "start or forget node-2")
	cluster.Restart(2)
	cluster.WaitReady()
	pin(t, cluster.API(0), "sale")
	requireStored(t, cluster, 7, 1)
}

func TestAPinWithNoStartHoldsWhenTheClockStepsBack(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	pin(t, cluster.API(0), "sale")
	cluster.Stop(0)
	editState(t, cluster.DataDir(0), func(state *pb.StoredState) {
		state.GetRecords()[0].GetPins()[0].Start = timestamppb.New(time.Now().Add(time.Hour))
	})
	cluster.Restart(0)
	require.Contains(t, hotCounts(t, cluster.API(0)), "sale")
}
