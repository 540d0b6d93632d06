package node_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	app = "shop"
	// patience is far more than anything needs, so that a busy machine fails no test.
	patience = 45 * time.Second
)

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 5*time.Millisecond, what)
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func requireStatus(t *testing.T, err error, code codes.Code, message string) {
	t.Helper()
	require.Equal(t, code, status.Code(err), "%v", err)
	require.ErrorContains(t, err, message)
}

// startNode starts a node outside any test cluster.
func startNode(t *testing.T, config node.Config) *node.Node {
	t.Helper()
	if config.DataDir == "" {
		config.DataDir = t.TempDir()
	}
	if config.Cluster == "" {
		config.Cluster = t.Name()
	}
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	n, err := node.Start(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = n.Kill() })
	return n
}

func dialNode(t *testing.T, address string) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(1<<16), grpc.WithStaticConnWindowSize(1<<16))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func report(t *testing.T, api pb.HotKeyServiceClient, count uint64, keys ...string) {
	t.Helper()
	request := &pb.ReportRequest{App: app}
	for _, key := range keys {
		request.Accesses = append(request.Accesses, &pb.Access{KeyBytes: []byte(key), Count: &count})
	}
	response, err := api.Report(t.Context(), request)
	require.NoError(t, err)
	require.Zero(t, response.GetDropped())
}

func hotCounts(t *testing.T, api pb.HotKeyServiceClient) map[string]uint64 {
	t.Helper()
	list, err := api.ListHotKeys(t.Context(), &pb.ListHotKeysRequest{App: app}, grpc.MaxCallRecvMsgSize(wire.MaxAnswerBytes))
	require.NoError(t, err)
	counts := map[string]uint64{}
	for _, key := range list.GetKeys() {
		counts[wire.Key(key)] = key.GetCount()
	}
	return counts
}

func getRules(t *testing.T, api pb.HotKeyServiceClient) *pb.GetRulesResponse {
	t.Helper()
	rules, err := api.GetRules(t.Context(), &pb.GetRulesRequest{App: app})
	require.NoError(t, err)
	return rules
}

func applyThreshold(t *testing.T, api pb.HotKeyServiceClient, threshold uint32) error {
	_, err := api.ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: app, Rules: []*pb.Rule{{Threshold: &threshold}}})
	return err
}

// thresholdInForce asks the owner of a key, where GetRules would ask a majority.
func thresholdInForce(t *testing.T, api pb.HotKeyServiceClient, key string) uint32 {
	explained, _ := api.Explain(t.Context(), &pb.ExplainRequest{App: app, Key: key})
	return explained.GetRule().GetThreshold()
}
