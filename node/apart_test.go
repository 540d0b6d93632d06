package node_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestOneAppsFloodHidesNoHotKeyOfAnotherAndExplainTellsOfEvictions(t *testing.T) {
	t.Parallel()
	api := nodetest.Start(t, 1, hourly(1000), func(c *node.Config) { c.Memory = 1 << 20 }).API(0)
	for round := range 10 {
		flood := &pb.ReportRequest{App: "noisy"}
		for i := range 20_000 { // more than the table holds
			flood.Accesses = append(flood.Accesses, &pb.Access{Key: fmt.Sprint(round, ":", i), Count: new(uint64(990))})
		}
		_, err := api.Report(t.Context(), flood)
		require.NoError(t, err)
		report(t, api, 100, keyRange(20, 2)...)
	}
	require.Len(t, hotCounts(t, api), 20)

	for name, evicting := range map[string]bool{app: false, "noisy": true} {
		explained, err := api.Explain(t.Context(), &pb.ExplainRequest{App: name, Key: "00"})
		require.NoError(t, err)
		require.Equal(t, evicting, explained.GetEvicting())
		if evicting {
			require.Contains(t, explained.GetReason(), "counts are being evicted")
		}
	}
}

func TestALinksFrameIsRefusedBeforeItIsDecodedIfThatWouldTakeTooMuch(t *testing.T) {
	t.Parallel()
	link := openLink(t, nodetest.Start(t, 1).Addrs()[0], app)
	require.NoError(t, link.Send(&pb.LinkRequest{Messages: slices.Repeat([]*pb.Up{{}}, 300_000)}))
	_, err := link.catchUp()
	requireStatus(t, err, codes.ResourceExhausted, "the limit is 32; split it")
}
