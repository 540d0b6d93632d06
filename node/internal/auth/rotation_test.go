package auth_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/credentials"
	"github.com/hotkey/hotkey/internal/credentials/trial"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// TestEverythingRotatesUnderTraffic follows the steps of docs/security.md.
func TestEverythingRotatesUnderTraffic(t *testing.T) {
	t.Parallel()
	const nodes = 3
	k, next := newKit(t), newKit(t)
	var log journal
	cluster := nodetest.Start(t, nodes, k.secure, mutual, log.option(), nodetest.Rules("shop", detector.Rule{Threshold: 5}))
	oldShop, oldSecret := k.shop().Token, k.read(trial.Secret)
	reloads := map[string]int{}
	awaitReload := func(whats ...string) {
		for _, what := range whats {
			reloads[what] += nodes
			log.await(t, "reloaded the "+what, reloads[what])
		}
	}
	traffic := startTraffic(t, client.Config{
		App: "shop", Nodes: cluster.Addrs(), Logger: slog.New(slog.DiscardHandler),
		TokenFile: k.path(trial.TokenFile("shop")), TLSFiles: client.TLSFiles(k.caller("").TLSFiles),
	})

	// Accept the new.
	k.write(trial.Secret, oldSecret, next.read(trial.Secret))
	k.write(trial.CA, k.read(trial.CA), next.read(trial.CA))
	k.write(trial.AppTokens, k.read(trial.AppTokens), next.read(trial.AppTokens))
	awaitReload("cluster secret", "certificates", "tokens")
	traffic.await(t)

	// Use the new.
	k.write(trial.Secret, next.read(trial.Secret), oldSecret)
	for _, name := range []string{trial.NodeCert, trial.NodeKey, trial.ClientCert, trial.ClientKey, trial.TokenFile("shop")} {
		k.write(name, next.read(name))
	}
	awaitReload("cluster secret", "certificates")
	traffic.await(t)

	// Drop the old.
	traffic.revoking.Store(true)
	for _, name := range []string{trial.Secret, trial.CA, trial.AppTokens} {
		k.write(name, next.read(name))
	}
	awaitReload("cluster secret", "certificates", "tokens")
	traffic.await(t)
	traffic.stop()

	require.Equal(t, unknown, tryRPC(t, dial(t, cluster.Node(0), next.caller(oldShop)), "hotkey.v1.HotKeyService/ListApps"))
	// A node that has only ever had the new ones can join, and the old client links to it.
	added := cluster.Add(next.secure, mutual)
	cluster.WaitReady()
	api := pb.NewHotKeyServiceClient(dial(t, cluster.Node(added), next.admin()))
	require.Eventually(t, func() bool {
		linked, _ := api.ListClients(t.Context(), &pb.ListClientsRequest{App: "shop"})
		return len(linked.GetClients()) == 2
	}, patience, 10*time.Millisecond)
}

// traffic is one client that writes a hot key, and another that reads it.
type traffic struct {
	rounds atomic.Int64
	stop   func()
	// revoking ends all links at once, and a busy machine is slow to make new ones.
	revoking atomic.Bool
}

func startTraffic(t *testing.T, config client.Config) *traffic {
	const key = "product:42"
	var row atomic.Int64
	var caches [2]*client.Cache[int64]
	for i := range caches {
		c, err := client.New(config)
		require.NoError(t, err)
		t.Cleanup(func() { _ = c.Close() })
		caches[i], err = client.NewCache(c, client.CacheConfig[int64]{
			TTL: time.Hour, Load: func(context.Context, string) (int64, error) { return row.Load(), nil },
		})
		require.NoError(t, err)
		require.Eventually(t, func() bool { return c.Observe(key) && c.Stats().Leased }, patience, time.Millisecond)
	}
	tr := &traffic{}
	round := func(ctx context.Context) error {
		written := row.Add(1)
		err := caches[0].Invalidate(ctx, key)
		for errors.Is(err, client.ErrUnconfirmed) && tr.revoking.Load() && clock.Sleep(ctx, 10*time.Millisecond) {
			err = caches[0].Invalidate(ctx, key)
		}
		if err != nil {
			return err
		}
		// A broken link allows the reader an old value for a moment, but not for the TTL.
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); clock.Sleep(ctx, time.Millisecond) {
			if read, err := caches[1].Get(ctx, key); err != nil || read == written {
				return err
			}
		}
		return fmt.Errorf("the reader never saw write %d", written)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	tr.stop = func() { cancel(); running.Wait() }
	t.Cleanup(tr.stop)
	running.Go(func() {
		for ; clock.Sleep(ctx, 5*time.Millisecond); tr.rounds.Add(1) {
			if err := round(ctx); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	return tr
}

func (tr *traffic) await(t *testing.T) {
	goal := tr.rounds.Load() + 50
	require.Eventually(t, func() bool { return tr.rounds.Load() >= goal }, patience, 10*time.Millisecond)
}

func TestRevokingATokenEndsItsStreamsAlone(t *testing.T) {
	t.Parallel()
	k := newKit(t)
	n := nodetest.Start(t, 1, k.secure).Node(0)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	watch := func(caller credentials.Caller) pb.HotKeyService_WatchClient {
		stream, err := pb.NewHotKeyServiceClient(dial(t, n, caller)).Watch(ctx, &pb.WatchRequest{App: "shop"})
		require.NoError(t, err)
		_, err = stream.Recv()
		require.NoError(t, err)
		return stream
	}
	shop, admin := watch(k.shop()), watch(k.admin())
	link, err := pb.NewLinkServiceClient(dial(t, n, k.shop())).Link(ctx)
	require.NoError(t, err)
	require.NoError(t, link.Send(&pb.LinkRequest{Messages: []*pb.Up{{Body: &pb.Up_Hello{Hello: &pb.Hello{App: "shop", Protocol: wire.Protocol}}}}}))
	_, err = link.Recv()
	require.NoError(t, err)

	k.write(trial.AppTokens)
	require.Equal(t, codes.Unauthenticated, endOf(shop.Recv))
	require.Equal(t, codes.Unauthenticated, endOf(link.Recv))
	_, err = pb.NewHotKeyServiceClient(dial(t, n, k.admin())).Pin(ctx, &pb.PinRequest{App: "shop", Keys: []string{"k"}})
	require.NoError(t, err)
	for event := new(pb.WatchResponse); event.GetKey() != "k"; {
		event, err = admin.Recv()
		require.NoError(t, err)
	}
}

func endOf[T any](receive func() (T, error)) codes.Code {
	for {
		if _, err := receive(); err != nil {
			return status.Code(err)
		}
	}
}

func TestNoChangeToAFileOpensTheNode(t *testing.T) {
	t.Parallel()
	k := newKit(t)
	var log journal
	n := nodetest.Start(t, 1, k.secure, log.option()).Node(0)
	admin, stranger := k.admin(), k.caller("")
	try := func(caller credentials.Caller) outcome {
		return tryRPC(t, dial(t, n, caller), "hotkey.v1.HotKeyService/ListApps")
	}

	k.write(trial.AdminToken, "short")
	k.write(trial.Secret)
	require.NoError(t, os.Remove(k.path(trial.NodeKey)))
	log.await(t, "nothing changes", 3)
	require.Equal(t, in, try(admin))
	require.Equal(t, unknown, try(stranger))

	k.write(trial.AdminToken)
	log.await(t, "reloaded the tokens", 1)
	require.Equal(t, unknown, try(admin))
	require.Equal(t, unknown, try(stranger))
}
