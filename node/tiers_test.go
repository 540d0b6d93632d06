package node_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/node"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

var redisTier = &pb.Tier{Prefix: []byte("product:"), Store: "redis:shop", Ttl: durationpb.New(time.Hour)}

func linkWithTiers(t *testing.T, address string, tiers ...*pb.Tier) rawLink {
	link := openLink(t, address, app)
	link.send(&pb.Up{Body: &pb.Up_Tiers{Tiers: &pb.Tiers{Tiers: tiers}}})
	_, err := link.catchUp()
	require.NoError(t, err)
	return link
}

// next returns the next deletion, invalidation or outcome, and applies an invalidation.
func (l rawLink) next(t *testing.T) *pb.Down {
	t.Helper()
	for {
		frame, err := l.Recv()
		require.NoError(t, err)
		for _, message := range frame.GetMessages() {
			if id := message.GetInvalidate().GetId(); id > 0 {
				l.send(&pb.Up{Body: &pb.Up_Applied{Applied: id}})
			}
		}
		if i := slices.IndexFunc(frame.GetMessages(), func(m *pb.Down) bool {
			return m.GetDelete() != nil || m.GetInvalidate() != nil || m.GetOutcome() != nil
		}); i >= 0 {
			return frame.GetMessages()[i]
		}
	}
}

func (l rawLink) answerDeletion(t *testing.T, store, failure string) {
	t.Helper()
	deletion := l.next(t).GetDelete()
	require.Equal(t, []string{store}, deletion.GetStores())
	l.send(&pb.Up{Body: &pb.Up_Deleted{Deleted: &pb.Outcome{Id: deletion.GetId(), Error: failure}}})
}

func (l rawLink) outcome(t *testing.T) *pb.Outcome {
	t.Helper()
	for {
		if outcome := l.next(t).GetOutcome(); outcome != nil {
			return outcome
		}
	}
}

func TestSharedStoresGoFirstThenPrivateTiersThenLocalCopies(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, hourly(1))
	reader := linkWithTiers(t, cluster.Addrs()[0], redisTier, &pb.Tier{Prefix: []byte("product:")})
	reader.hold("product:1")
	_, err := reader.catchUp()
	require.NoError(t, err)
	writer := linkWithTiers(t, cluster.Addrs()[0])
	write := func(dropped bool) {
		writer.send(&pb.Up{Body: &pb.Up_Invalidate{Invalidate: &pb.Invalidation{Keys: [][]byte{[]byte("product:1")}, Dropped: dropped}}})
	}

	write(false)
	reader.answerDeletion(t, "redis:shop", "it is down")
	reader.answerDeletion(t, "", "")
	require.NotNil(t, reader.next(t).GetInvalidate(), "local copies are dropped all the same")
	outcome := writer.outcome(t)
	require.Contains(t, outcome.GetError(), `"redis:shop"`)
	require.True(t, outcome.GetDropped())

	write(true)
	reader.answerDeletion(t, "redis:shop", "it is down")
	require.True(t, writer.outcome(t).GetDropped())

	write(true)
	reader.answerDeletion(t, "redis:shop", "") // so the failed retry sent nothing more
	reader.answerDeletion(t, "", "")
	require.NotNil(t, reader.next(t).GetInvalidate())
	require.Empty(t, writer.outcome(t).GetError())
}

func invalidateIn(t *testing.T, api pb.HotKeyServiceClient, app string) error {
	_, err := api.Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Keys: []string{"product:1"}})
	return err
}

func TestStoresAreKnownAfterRestartsAndOnNewDisks(t *testing.T) {
	t.Parallel()
	var dirs []string
	cluster := nodetest.Start(t, 2, func(config *node.Config) { dirs = append(dirs, config.DataDir) })
	require.NoError(t, linkWithTiers(t, cluster.Addrs()[0], redisTier).CloseSend())
	for _, dir := range dirs {
		eventually(t, "each node has saved the store", func() bool {
			saved, _ := os.ReadFile(filepath.Join(dir, "apps"))
			return strings.Contains(string(saved), "redis:shop")
		})
	}
	cluster.Kill(0)
	cluster.Kill(1)
	require.NoError(t, os.WriteFile(filepath.Join(dirs[0], "apps"), []byte("damaged"), 0o600))
	cluster.Restart(0)
	cluster.Restart(1)
	cluster.Add()
	cluster.WaitReady()

	for _, i := range []int{2, 0, 1} {
		requireStatus(t, invalidateIn(t, cluster.API(i), app), codes.Unavailable, `"redis:shop" (no linked client has it)`)
		_, err := cluster.API(i).Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Keys: []string{"product:1"}, TierDeleted: true})
		require.NoError(t, err)
	}
}

func TestOnlyKnownAppsAreInvalidated(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	_, err := openLink(t, cluster.Addrs()[0], "linked").catchUp()
	require.NoError(t, err)
	api := cluster.API(1)
	_, err = api.Report(t.Context(), &pb.ReportRequest{App: "reported", Accesses: []*pb.Access{{Key: "k"}}})
	require.NoError(t, err)
	_, err = api.ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: "ruled"})
	require.NoError(t, err)
	_, err = api.Pin(t.Context(), &pb.PinRequest{App: "pinned", Keys: []string{"k"}})
	require.NoError(t, err)
	_, err = api.ListHotKeys(t.Context(), &pb.ListHotKeysRequest{App: "shpo"})
	require.NoError(t, err)
	for i := range 3 {
		for _, known := range []string{"reported", "linked", "ruled", "pinned"} {
			require.NoError(t, invalidateIn(t, cluster.API(i), known))
		}
		requireStatus(t, invalidateIn(t, cluster.API(i), "shpo"), codes.NotFound, "the cluster knows linked, pinned, reported, ruled")
		_, err = cluster.API(i).Unpin(t.Context(), &pb.UnpinRequest{App: "shpo", Keys: []string{"k"}})
		requireStatus(t, err, codes.NotFound, "app shpo has never had")
	}
}

func TestAnAppsTokenLearnsOfNoOtherApp(t *testing.T) {
	t.Parallel()
	const admin, own = "an-admin-token-of-some-length", "an-app-token-of-some-length"
	cluster := nodetest.Start(t, 1, hourly(1), func(config *node.Config) {
		config.Security = node.Security{AdminToken: admin, AppToken: "blog:" + own}
	})
	with := func(token string) error {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
		_, err := cluster.API(0).Invalidate(ctx, &pb.InvalidateRequest{App: "blog", Keys: []string{"k"}})
		requireStatus(t, err, codes.NotFound, "app blog has never had")
		return err
	}
	require.ErrorContains(t, with(admin), "the cluster knows shop")
	require.NotContains(t, with(own).Error(), "knows")
}

func TestAPrivateTierIsReachedThroughEitherConfirmingNode(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 2)
	reader := linkWithTiers(t, cluster.Addrs()[1], &pb.Tier{Prefix: []byte("product:")})
	api, confirmed := cluster.API(0), make(chan error, 1)
	go func() { confirmed <- invalidateIn(t, api, app) }()
	reader.answerDeletion(t, "", "")
	require.NoError(t, <-confirmed)
}
