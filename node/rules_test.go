package node_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestApplyShowsItsDifferenceAndRefusesStaleOrBadRules(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, hourly(5))
	api := cluster.API(0)
	request := &pb.ApplyRulesRequest{App: app, Version: new(uint64(0)), DryRun: true, Rules: []*pb.Rule{{Prefix: "user:"}}}
	response, err := api.ApplyRules(t.Context(), request)
	require.NoError(t, err)
	require.Len(t, response.GetChanges(), 2)
	require.EqualValues(t, 1000, response.GetChanges()[0].GetAfter().GetThreshold())
	require.EqualValues(t, 5, response.GetChanges()[1].GetBefore().GetThreshold())
	require.Zero(t, getRules(t, api).GetVersion())

	request.DryRun = false
	response, err = api.ApplyRules(t.Context(), request)
	require.NoError(t, err)
	require.EqualValues(t, 1, response.GetVersion())
	_, err = cluster.API(1).ApplyRules(t.Context(), request)
	requireStatus(t, err, codes.Aborted, "stale version")
	requireStatus(t, applyThreshold(t, api, 0), codes.InvalidArgument, "rule 1: threshold")
	require.Equal(t, "user:", getRules(t, cluster.API(2)).GetRules()[0].GetPrefix())
}

func TestConcurrentWritesThroughDifferentNodesAreAllKept(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	var writers sync.WaitGroup
	for i := range 3 {
		api := cluster.API(i)
		writers.Go(func() {
			for n := range 10 {
				_, err := api.Pin(t.Context(), &pb.PinRequest{App: app, Keys: []string{fmt.Sprint(i, ":", n)}})
				assert.NoError(t, err)
			}
		})
	}
	writers.Wait()
	require.Len(t, getRules(t, cluster.API(0)).GetPins(), 30)
}

func TestRulesAndPinsSurviveARestartOfEverything(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*nodetest.Cluster, int){"killed": (*nodetest.Cluster).Kill, "stopped": (*nodetest.Cluster).Stop} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := nodetest.Start(t, 3, hourly(5))
			stop(cluster, 2) // so that it misses the writes
			require.NoError(t, applyThreshold(t, cluster.API(0), 77))
			_, err := cluster.API(1).Pin(t.Context(), &pb.PinRequest{App: app, Keys: []string{"sale"}})
			require.NoError(t, err)
			stop(cluster, 0)
			stop(cluster, 1)
			cluster.Restart(2)
			cluster.Restart(1)
			cluster.WaitReady()
			api := cluster.API(2)
			eventually(t, "stored rules beat initial ones on every node", func() bool {
				for _, key := range keyRange(10, 1) {
					if thresholdInForce(t, api, key) != 77 {
						return false
					}
				}
				return len(hotCounts(t, api)) == 1
			})
		})
	}
}

func TestAMinorityChangesNothingButStillReads(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	api := cluster.API(0)
	require.NoError(t, applyThreshold(t, api, 1))
	cluster.Kill(1)
	cluster.Kill(2)
	requireStatus(t, applyThreshold(t, api, 2), codes.Unavailable, "needs 2 of the roster's 3 nodes")
	require.EqualValues(t, 1, getRules(t, api).GetRules()[0].GetThreshold())
}

func TestAWriteThatFailedHalfWayNeverReplacesALaterOne(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	// Node 0 had reserved a ballot at a majority, and died having stored its record alone.
	const ballot = 1<<20 - 1
	pin(t, cluster.API(0), "sale")
	vote, err := pb.NewPeerServiceClient(dialNode(t, cluster.Addrs()[0])).Reserve(t.Context(), &pb.ReserveRequest{App: app})
	require.NoError(t, err)
	epoch := vote.GetRecord().GetEpoch()
	for _, address := range cluster.Addrs()[:2] {
		vote, err := pb.NewPeerServiceClient(dialNode(t, address)).Reserve(t.Context(), &pb.ReserveRequest{App: app, Ballot: ballot, Epoch: epoch})
		require.NoError(t, err)
		require.True(t, vote.GetGranted())
	}
	cluster.Kill(1)
	cluster.Kill(2)
	lost := &pb.Record{App: app, Epoch: epoch, Ballot: ballot, Rules: &pb.RuleSet{Version: 1, Rules: []*pb.Rule{{Threshold: new(uint32(1))}}}}
	stored, err := pb.NewPeerServiceClient(dialNode(t, cluster.Addrs()[0])).Store(t.Context(), &pb.StoreRequest{Record: lost})
	require.NoError(t, err)
	require.True(t, stored.GetStored())
	cluster.Kill(0)

	cluster.Restart(1)
	cluster.Restart(2)
	cluster.WaitReady()
	require.NoError(t, applyThreshold(t, cluster.API(2), 2))
	cluster.Restart(0)
	cluster.WaitReady()
	cluster.Kill(2)
	require.EqualValues(t, 2, getRules(t, cluster.API(0)).GetRules()[0].GetThreshold())
}

func TestInitialRulesSpreadFromOneNode(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	cluster.Add(hourly(5))
	api := cluster.API(0)
	eventually(t, "the first node has them", func() bool { return len(getRules(t, api).GetRules()) == 1 })
}

func TestAPinStartsAndEndsByItself(t *testing.T) {
	t.Parallel()
	api := nodetest.Start(t, 1).API(0)
	stream, err := api.Watch(bounded(t), &pb.WatchRequest{App: app})
	require.NoError(t, err)
	await := func(kind pb.EventType) time.Time {
		for {
			event, err := stream.Recv()
			require.NoError(t, err)
			if event.GetType() == kind {
				return event.GetTime().AsTime()
			}
		}
	}
	await(pb.EventType_EVENT_TYPE_SYNCED)
	start := time.Now().Add(time.Second)
	request := &pb.PinRequest{App: app, Keys: []string{"sale"}, Start: timestamppb.New(start), Duration: durationpb.New(3 * time.Second)}
	_, err = api.Pin(t.Context(), request)
	require.NoError(t, err)
	require.False(t, await(pb.EventType_EVENT_TYPE_HOT).Before(start))
	require.False(t, await(pb.EventType_EVENT_TYPE_COOLED).Before(start.Add(3*time.Second)))
	require.Empty(t, getRules(t, api).GetPins())

	_, err = api.Pin(t.Context(), request)
	requireStatus(t, err, codes.InvalidArgument, "which is past")
}

func TestAWriteThatStoresNothingTakesNoPlaceForItsApp(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	report(t, cluster.API(0), 1, "key")
	_, err := cluster.API(0).Unpin(t.Context(), &pb.UnpinRequest{App: app, Keys: []string{"key"}})
	require.NoError(t, err)
	_, err = cluster.API(0).ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: app, Version: new(uint64(3))})
	requireStatus(t, err, codes.Aborted, "stale version")
	vote, err := pb.NewPeerServiceClient(dialNode(t, cluster.Addrs()[0])).Reserve(t.Context(), &pb.ReserveRequest{App: app})
	require.NoError(t, err)
	require.Zero(t, vote.GetHighest())
}
