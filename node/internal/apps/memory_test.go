package apps_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/node/internal/apps"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func exchange(a, b *apps.Registry) {
	b.Learn(a.Known())
	a.Learn(b.Known())
}

func TestAStoreIsLetGoAfterItsTTLOnEveryNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, peer := newFleet(t), apps.New()
		l := f.client("reader", deletes, redis, store("brief", "user:", 0))
		time.Sleep(5 * time.Hour)
		exchange(f.Registry, peer)
		l.Detach()
		require.False(t, remembers(f.Registry, "user:1"))
		for range 59 {
			time.Sleep(time.Minute)
			exchange(f.Registry, peer)
			require.True(t, remembers(f.Registry, "product:1") && remembers(peer, "product:1"))
		}
		time.Sleep(time.Minute)
		exchange(f.Registry, peer)
		require.False(t, remembers(f.Registry, "product:1") || remembers(peer, "product:1"))
		require.Equal(t, []string{app}, peer.Names())
	})
}

func open(t *testing.T, dir string) (*apps.Registry, *apps.File) {
	r := apps.New()
	return r, apps.OpenFile(dir, r, slog.New(slog.NewTextHandler(t.Output(), nil)))
}

func stop(t *testing.T, file *apps.File) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	file.Run(ctx)
}

func TestTimeCountsOnlyWhileSomeNodeWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, watcher := t.TempDir(), apps.New()
		first, file := open(t, dir)
		require.NoError(t, first.Attach(app, "", nil).SetTiers([]*pb.Tier{redis}))
		stop(t, file)
		time.Sleep(24 * time.Hour)

		alone, _ := open(t, dir)
		time.Sleep(59 * time.Minute)
		require.True(t, remembers(alone, "product:1"), "clients may have used it all along")
		time.Sleep(time.Minute)
		require.False(t, remembers(alone, "product:1"))

		returning, _ := open(t, dir)
		exchange(returning, watcher)
		require.False(t, remembers(returning, "product:1") || remembers(watcher, "product:1"), "the peer would have seen a client")
	})
}

func TestTheFileOfFormat1OpensAndADamagedOneIsPassedOver(t *testing.T) {
	good, err := os.ReadFile("testdata/format-1")
	require.NoError(t, err)
	with := func(data []byte) *apps.Registry {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "apps"), data, 0o600))
		r, _ := open(t, dir)
		return r
	}
	r := with(good)
	require.Equal(t, []string{"blog", "shop"}, r.Names())
	require.True(t, remembers(r, "product:1") && remembers(r, "user:1"))
	require.True(t, r.App(app).Plan(apps.Write{Prefixes: []string{"user:"}}).Empty(), "that one is a filter")
	for _, bad := range [][]byte{nil, good[:len(good)-1], bytes.Replace(good, []byte("blog"), []byte("blob"), 1), bytes.Replace(good, []byte(" 1 "), []byte(" 2 "), 1)} {
		require.Empty(t, with(bad).Names())
	}
}

func TestAFailedSaveIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "missing")
		r, file := open(t, dir)
		go file.Run(t.Context())
		r.Saw(app)
		time.Sleep(time.Minute)
		require.NoError(t, os.Mkdir(dir, 0o700))
		time.Sleep(time.Minute)
		restarted, _ := open(t, dir)
		require.Equal(t, []string{app}, restarted.Names())
	})
}

func TestAFloodOfAppsAndStoresIsBounded(t *testing.T) {
	f := newFleet(t)
	f.client("reader", deletes, redis)
	for i := range 5000 {
		f.Saw(fmt.Sprintf("%0128d", i))
	}
	var heavy []*pb.Tier
	for i := range 100 {
		heavy = append(heavy, store("s", fmt.Sprintf("%4000d", i), time.Hour))
	}
	for i := range 20 {
		require.NoError(t, f.Attach(fmt.Sprint("heavy", i), "", nil).SetTiers(heavy))
	}
	f.Expire()
	require.Len(t, f.Names(), 4000)
	require.Nil(t, f.App(fmt.Sprintf("%0128d", 0)))
	require.Less(t, proto.Size(f.Known()), 3<<20)
	peer := apps.New()
	peer.Learn(f.Known())
	require.True(t, remembers(peer, "product:1"))
}
