package node_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// hourly has a window and a hold that no test outlasts.
func hourly(threshold uint32) nodetest.Option {
	return nodetest.Rules(app, detector.Rule{Threshold: threshold, Window: time.Hour, Hold: time.Hour})
}

func keyRange(count, length int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("%0*d", length, i))
	}
	return keys
}

func TestAnyNodeAnswersForTheWholeCluster(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, hourly(30))
	keys, want := append(keyRange(20, 2), "\xff"), map[string]uint64{}
	for i := range 3 {
		report(t, cluster.API(i), 10, keys...)
		report(t, cluster.API(i), 9, "warm")
	}
	for _, key := range keys {
		want[key] = 30
	}
	for i := range 3 {
		api := cluster.API(i)
		require.Equal(t, want, hotCounts(t, api))

		list, err := api.ListHotKeys(t.Context(), &pb.ListHotKeysRequest{App: app, Limit: 2})
		require.NoError(t, err)
		require.Len(t, list.GetKeys(), 2)
		require.Equal(t, "warm", list.GetWarmKeys()[0].GetKey())

		explained, err := api.Explain(t.Context(), &pb.ExplainRequest{App: app, Key: "warm"})
		require.NoError(t, err)
		require.Contains(t, explained.GetReason(), "27 reads in the last 1h")
		require.Contains(t, explained.GetReason(), "3 short of the threshold of 30")

		members, err := api.ListMembers(t.Context(), &pb.ListMembersRequest{})
		require.NoError(t, err)
		require.Len(t, members.GetMembers(), 3)
		for _, member := range members.GetMembers() {
			require.Equal(t, pb.MemberState_MEMBER_STATE_SERVING, member.GetState())
			require.InDelta(t, 1.0/3, member.GetShare(), 0.08)
		}
		apps, err := api.ListApps(t.Context(), &pb.ListAppsRequest{})
		require.NoError(t, err)
		require.Equal(t, []string{app}, apps.GetApps())
	}
}

func TestWatchSendsTheHotSetAndThenEachEventOnEveryNode(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, hourly(1))
	api := cluster.API(0)
	report(t, api, 1, "\xff")
	var streams []pb.HotKeyService_WatchClient
	next := func(stream pb.HotKeyService_WatchClient) string {
		for {
			event, err := stream.Recv()
			require.NoError(t, err)
			if event.GetType() != pb.EventType_EVENT_TYPE_HEARTBEAT {
				return strings.TrimPrefix(event.GetType().String(), "EVENT_TYPE_") + " " + wire.Key(event)
			}
		}
	}
	expect := func(want string) {
		for _, stream := range streams {
			require.Equal(t, want, next(stream))
		}
	}
	for i := range 3 {
		api := cluster.API(i)
		eventually(t, "the node has its copy", func() bool {
			events, _ := api.ListEvents(t.Context(), &pb.ListEventsRequest{App: app})
			return len(events.GetEvents()) == 1
		})
		stream, err := api.Watch(bounded(t), &pb.WatchRequest{App: app})
		require.NoError(t, err)
		streams = append(streams, stream)
	}
	expect("HOT \xff")
	expect("SYNCED ")
	_, err := api.Pin(t.Context(), &pb.PinRequest{App: app, Keys: []string{"sale"}})
	require.NoError(t, err)
	expect("HOT sale")
	for _, request := range []*pb.InvalidateRequest{{App: app, Keys: []string{"cold", "sale"}}, {App: app, Prefixes: []string{"sa"}}} {
		_, err = api.Invalidate(t.Context(), request)
		require.NoError(t, err)
		expect("INVALIDATED sale")
	}
	_, err = api.Unpin(t.Context(), &pb.UnpinRequest{App: app, Keys: []string{"sale"}})
	require.NoError(t, err)
	expect("COOLED sale")
}

func TestWatchGivesEachKeysModeAndEachChangeOfItOnEveryNode(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	apply := func(mode pb.Mode) {
		_, err := cluster.API(0).ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: app, Rules: []*pb.Rule{{Prefix: "sale:", Mode: mode}}})
		require.NoError(t, err)
	}
	watch := func(i int) pb.HotKeyService_WatchClient {
		stream, err := cluster.API(i).Watch(bounded(t), &pb.WatchRequest{App: app})
		require.NoError(t, err)
		return stream
	}
	expect := func(stream pb.HotKeyService_WatchClient, want ...string) {
		var got []string
		for len(got) < len(want) {
			event, err := stream.Recv()
			require.NoError(t, err)
			if event.GetType() != pb.EventType_EVENT_TYPE_HEARTBEAT {
				got = append(got, strings.TrimPrefix(fmt.Sprint(event.GetType(), " ", event.GetKey(), " ", event.GetMode()), "EVENT_TYPE_"))
			}
		}
		require.ElementsMatch(t, want, got)
	}
	const synced = "SYNCED  MODE_UNSPECIFIED"
	streams := []pb.HotKeyService_WatchClient{watch(0), watch(1), watch(2)}
	expectOfAll := func(want ...string) {
		for _, stream := range streams {
			expect(stream, want...)
		}
	}
	expectOfAll(synced)
	_, err := cluster.API(0).Pin(t.Context(), &pb.PinRequest{App: app, Keys: []string{"sale:1", "other"}})
	require.NoError(t, err)
	expectOfAll("HOT sale:1 MODE_CACHE", "HOT other MODE_CACHE")

	apply(pb.Mode_MODE_OBSERVE)
	expectOfAll("HOT sale:1 MODE_OBSERVE")
	for i := range 3 {
		expect(watch(i), "HOT sale:1 MODE_OBSERVE", "HOT other MODE_CACHE", synced)
	}
	report(t, cluster.API(1), 1000, "sale:2")
	expectOfAll("HOT sale:2 MODE_OBSERVE")
	apply(pb.Mode_MODE_CACHE)
	expectOfAll("HOT sale:1 MODE_CACHE", "HOT sale:2 MODE_CACHE")
}

func TestABadReportIsRefusedWhole(t *testing.T) {
	t.Parallel()
	api := nodetest.Start(t, 1, hourly(1)).API(0)
	for want, bad := range map[string]*pb.Access{
		"access 2: the key is empty":                   {},
		"4097 bytes; the limit is 4096":                {Key: strings.Repeat("k", 4097)},
		"count is 4294967296; the limit is 4294967295": {Key: "k", Count: new(uint64(math.MaxUint32 + 1))},
		"not both": {Key: "k", KeyBytes: []byte("k")},
	} {
		_, err := api.Report(t.Context(), &pb.ReportRequest{App: app, Accesses: []*pb.Access{{Key: "good"}, bad}})
		requireStatus(t, err, codes.InvalidArgument, want)
	}
	_, err := api.Report(t.Context(), &pb.ReportRequest{Accesses: []*pb.Access{{Key: "good"}}})
	requireStatus(t, err, codes.InvalidArgument, "app name is empty")
	require.Empty(t, hotCounts(t, api))

	_, err = api.Report(t.Context(), &pb.ReportRequest{App: app, Accesses: []*pb.Access{{Key: "good"}}})
	require.NoError(t, err)
	require.Equal(t, map[string]uint64{"good": 1}, hotCounts(t, api))
}

func TestAFloodOfAppNamesHarmsNobody(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, hourly(10))
	api := cluster.API(0)
	send := func(app string, count uint64) error {
		_, err := api.Report(t.Context(), &pb.ReportRequest{App: app, Accesses: []*pb.Access{{Key: "key", Count: &count}}})
		return err
	}
	for _, name := range keyRange(1500, 1) {
		require.NoError(t, send(name, 1), "apps with nothing hot make room")
	}
	var err error
	for i := 0; err == nil && i < 1500; i++ {
		err = send(fmt.Sprint(i), 1000)
	}
	requireStatus(t, err, codes.ResourceExhausted, "too many apps: the limit is 1000")

	report(t, api, 10, "key")
	require.Len(t, hotCounts(t, api), 1)
	_, err = openLink(t, cluster.Addrs()[0], "newcomer").Recv()
	require.NoError(t, err, "an SDK client still gets in")
}

func TestTheHotSetKeepsTheHottestWithinItsCap(t *testing.T) {
	t.Parallel()
	api := nodetest.Start(t, 1, hourly(1), func(c *node.Config) { c.MaxHotKeys = 3 }).API(0)
	for i, key := range keyRange(6, 1) {
		report(t, api, 1<<i, key)
	}
	require.Equal(t, map[string]uint64{"3": 8, "4": 16, "5": 32}, hotCounts(t, api))
	explained, err := api.Explain(t.Context(), &pb.ExplainRequest{App: app, Key: "0"})
	require.NoError(t, err)
	require.Contains(t, explained.GetReason(), "hot set is full")
}
