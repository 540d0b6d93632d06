package client_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/bloom"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// scannedTier is a mapTier whose Clear starts from the beginning each time, and takes as long as scan.
type scannedTier struct {
	*mapTier
	scan  func(context.Context) error
	scans atomic.Int32
}

func (s *scannedTier) Clear(ctx context.Context, prefix string) error {
	s.scans.Add(1)
	if err := s.scan(ctx); err != nil {
		return err
	}
	return s.mapTier.Clear(ctx, prefix)
}

func taking(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		clock.Sleep(ctx, d)
		return ctx.Err()
	}
}

func keepingAll(list ...client.Tier[int]) client.CacheConfig[int] {
	return client.CacheConfig[int]{Prefix: "product:", Keep: client.KeepAll, TTL: time.Hour, Tiers: list}
}

func waitKept(t *testing.T, cache *client.Cache[int], key string) {
	t.Helper()
	eventually(t, "the value is kept", func() bool {
		hits := cache.Stats().Hits
		_, _ = cache.Get(t.Context(), key)
		return cache.Stats().Hits > hits
	})
}

func TestAPrefixDropsItsKeysAndNoOthers(t *testing.T) {
	c := standalone(t)
	cache, db := newCache(t, c, keepingAll())
	keys := []string{"product:list:7:a", "product:list:7:b", "product:list:70:a"}
	loads := func() (counts []int) {
		for _, key := range keys {
			get(t, cache, key)
			counts = append(counts, db.loadsOf(key))
		}
		return counts
	}
	loads()
	require.NoError(t, cache.InvalidatePrefix(t.Context(), "product:list:7:"))
	require.Equal(t, []int{2, 2, 1}, loads())
	require.NoError(t, c.InvalidatePrefix(t.Context(), "user:", "product:*"))
	require.Equal(t, []int{2, 2, 1}, loads())
	require.NoError(t, c.InvalidatePrefix(t.Context(), "pro"))
	require.Equal(t, []int{3, 3, 2}, loads())
	require.ErrorContains(t, cache.InvalidatePrefix(t.Context(), "pro"), "this cache's prefix")
}

func TestAPrefixIsConfirmedAfterAnotherClientsLongScan(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	tier := &scannedTier{mapTier: newMapTier("shared"), scan: taking(lease.ConfirmWithin + time.Second/2)}
	cache, db := newCache(t, connect(t, cluster.Addrs()...), keepingAll(tier))
	waitKept(t, cache, "product:1")
	db.write("product:1", 1)

	writer := connect(t, cluster.Addrs()...)
	require.NoError(t, writer.InvalidatePrefix(t.Context(), "", "product:1", strings.Repeat("k", client.MaxKeyLen+1)))
	require.Equal(t, 1, get(t, cache, "product:1"))
	require.EqualValues(t, 1, tier.scans.Load(), "one node has one client scan once")
	require.NoError(t, writer.InvalidatePrefix(t.Context(), strings.Repeat("k", client.MaxKeyLen+1)))
}

func TestAWriterDropsWhatItCopiedDuringAnotherClientsScan(t *testing.T) {
	cluster := nodetest.Start(t, 1)
	began, finish := make(chan struct{}, 1), make(chan struct{})
	near, far := newMapTier("near"), &scannedTier{mapTier: newMapTier("far"), scan: func(ctx context.Context) error {
		signal.Send(began)
		signal.Wait(ctx, finish)
		return ctx.Err()
	}}
	far.values["product:1"] = 0
	other, _ := newCache(t, connect(t, cluster.Addrs()...), keepingAll(near, far))
	waitKept(t, other, "product:2")
	writer, db := newCache(t, connect(t, cluster.Addrs()...), keepingAll(near))
	db.write("product:1", 1)

	result := make(chan error)
	go func() { result <- writer.InvalidatePrefix(t.Context(), "product:") }()
	<-began
	get(t, other, "product:1") // from far into near
	waitKept(t, writer, "product:1")
	close(finish)
	require.NoError(t, <-result)
	require.Equal(t, 1, get(t, writer, "product:1"))
}

func TestAScanThatOutlastsItsCallerGoesOn(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	finish := make(chan struct{})
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	tier := &scannedTier{mapTier: newMapTier("shared"), scan: func(ctx context.Context) error {
		giveUp()
		select {
		case <-finish:
		case <-ctx.Done():
		}
		return ctx.Err()
	}}
	cache, db := newCache(t, connect(t, cluster.Addrs()...), keepingAll(tier))
	waitKept(t, cache, "product:1")
	db.write("product:1", 1)

	writer := connect(t, cluster.Addrs()...)
	require.ErrorIs(t, writer.InvalidatePrefix(ctx, "product:"), client.ErrUnconfirmed)
	eventually(t, "the retry scans", func() bool { return tier.scans.Load() >= 2 })

	tier.breakFor("product:2")
	require.ErrorIs(t, writer.Invalidate(t.Context(), "product:2"), client.ErrUnconfirmed)
	tier.breakFor()
	eventually(t, "a key's retry does not wait for the scan", func() bool { return writer.Stats().Unconfirmed == 1 })

	close(finish)
	eventually(t, "the prefix is confirmed", func() bool { return writer.Stats().Unconfirmed == 0 })
	require.Equal(t, 1, get(t, cache, "product:1"))
}

func TestAFailedScanLeavesAPrefixUnconfirmedButDropsLocalCopies(t *testing.T) {
	cluster := nodetest.Start(t, 1)
	var down atomic.Bool
	down.Store(true)
	tier := &scannedTier{mapTier: newMapTier("shared"), scan: func(context.Context) error {
		if down.Load() {
			return errors.New("the tier is down")
		}
		return nil
	}}
	defer down.Store(false)
	newCache(t, connect(t, cluster.Addrs()...), keepingAll(tier))
	plain, db := newCache(t, connect(t, cluster.Addrs()...), keepingAll())
	waitKept(t, plain, "product:1")
	db.write("product:1", 1)

	err := connect(t, cluster.Addrs()...).InvalidatePrefix(t.Context(), "product:")
	require.ErrorIs(t, err, client.ErrUnconfirmed)
	require.ErrorContains(t, err, "the tier is down")
	require.Equal(t, 1, get(t, plain, "product:1"))
}

func TestNoWriterWaitsForASlowClearOfAPrivateTier(t *testing.T) {
	cluster := nodetest.Start(t, 3)
	writer := connect(t, cluster.Addrs()...)
	for name, invalidate := range map[string]func() error{
		"a client": func() error { return writer.InvalidatePrefix(t.Context(), "product:") },
		"the API": func() error {
			_, err := cluster.API(0).Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Prefixes: []string{"product:"}})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			finish := make(chan struct{})
			tier := &scannedTier{mapTier: newMapTier(""), scan: func(context.Context) error { <-finish; return nil }}
			defer close(finish)
			cache, db := newCache(t, connect(t, cluster.Addrs()...), keepingAll(tier))
			waitKept(t, cache, "product:1")
			tier.mu.Lock()
			tier.values["product:1"] = 0
			tier.mu.Unlock()
			db.write("product:1", 1)
			require.NoError(t, invalidate())
			require.Equal(t, 1, get(t, cache, "product:1"))
		})
	}
}

func TestAWritersOwnScanHasTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := &scannedTier{mapTier: newMapTier("shared"), scan: taking(5 * time.Minute)}
		cache, db := newCache(t, standalone(t), keepingAll(tier))
		get(t, cache, "product:1")
		db.write("product:1", 1)
		require.NoError(t, cache.InvalidatePrefix(t.Context(), "product:"))
		require.Equal(t, 1, get(t, cache, "product:1"))

		db.write("product:1", 2)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, cache.InvalidatePrefix(ctx, "product:"), client.ErrUnconfirmed)
		require.Equal(t, 2, get(t, cache, "product:1"), "it reads past the tier meanwhile")
		time.Sleep(6 * time.Minute)
		require.Zero(t, cache.Stats().Unconfirmed)
	})
}

func TestAPrefixDoesNotWaitForADeadCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := unlinked(t)
		time.Sleep(5 * time.Second)
		start := time.Now()
		require.ErrorIs(t, c.InvalidatePrefix(t.Context(), "product:"), client.ErrUnconfirmed)
		require.Zero(t, time.Since(start))
	})
}

func TestOnlyAnImportReachesFilters(t *testing.T) {
	cluster := nodetest.Start(t, 1)
	filter, err := bloom.New[int](bloom.Config{Capacity: 100})
	require.NoError(t, err)
	require.NoError(t, filter.Rebuild(t.Context(), func(context.Context, func(string)) error { return nil }))
	cache, _ := newCache(t, connect(t, cluster.Addrs()...), keepingAll(filter))
	writer := connect(t, cluster.Addrs()...)

	require.NoError(t, writer.InvalidatePrefix(t.Context(), "product:"))
	require.NoError(t, cache.InvalidatePrefix(t.Context(), "product:"))
	_, err = cache.Get(t.Context(), "product:1")
	require.ErrorIs(t, err, client.ErrNotFound)

	require.NoError(t, writer.InvalidateImported(t.Context(), "product:"))
	get(t, cache, "product:1")
}
