package promcollector_test

import (
	"context"
	"errors"
	"os/exec"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/promcollector"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/nodetest"
)

// gather returns the samples by name, with the values of any labels after it.
func gather(t require.TestingT, registry prometheus.Gatherer) map[string]float64 {
	families, err := registry.Gather()
	require.NoError(t, err)
	samples := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := family.GetName()
			for _, label := range metric.GetLabel() {
				name += " " + label.GetValue()
			}
			samples[name] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return samples
}

func TestFiguresFollowReadsAndFaults(t *testing.T) {
	cluster := nodetest.Start(t, 1, nodetest.Rules("shop", detector.Rule{Prefix: "good:", Threshold: 5, Hold: time.Hour}))
	c, err := client.New(client.Config{App: "shop", Nodes: cluster.Addrs()})
	require.NoError(t, err)
	defer c.Close()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(promcollector.New(c))
	newCache := func(name string, loadErr error) *client.Cache[int] {
		cache, err := client.NewCache(c, client.CacheConfig[int]{Prefix: name + ":", Load: func(context.Context, string) (int, error) { return 1, loadErr }})
		require.NoError(t, err)
		registry.MustRegister(promcollector.ForCache(name, cache))
		return cache
	}
	good, bad := newCache("good", nil), newCache("bad", errors.New("no database"))

	_, err = bad.Get(t.Context(), "bad:1")
	require.Error(t, err)
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		_, _ = good.Get(t.Context(), "good:1")
		samples := gather(collect, registry)
		require.Positive(collect, samples["hotkey_cache_hits_total good"])
		require.Positive(collect, samples["hotkey_client_load_seconds_total"])
		require.Positive(collect, samples["hotkey_client_cached_bytes"])
		require.Subset(collect, samples, map[string]float64{
			"hotkey_cache_cached_bytes good": samples["hotkey_client_cached_bytes"], "hotkey_cache_cached_bytes bad": 0,
		})
		require.Subset(collect, samples, map[string]float64{
			"hotkey_client_leased": 1, "hotkey_client_links": 1, "hotkey_client_hot_keys": 1, "hotkey_client_cached_values": 1,
			"hotkey_client_load_errors_total": 1, "hotkey_cache_load_errors_total good": 0,
			"hotkey_cache_hits_total bad": 0, "hotkey_cache_misses_total bad": 1, "hotkey_cache_loads_total bad": 1,
		})
	}, time.Minute, 10*time.Millisecond)

	cluster.Kill(0)
	require.ErrorIs(t, good.Invalidate(t.Context(), "good:1"), client.ErrUnconfirmed)
	// The write can fail before the client has seen its link end.
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		require.Subset(collect, gather(collect, registry), map[string]float64{"hotkey_client_leased": 0, "hotkey_client_unconfirmed_invalidations": 1})
	}, time.Minute, 10*time.Millisecond)
}

func TestImportsNoRedis(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "client_golang")
	require.NotContains(t, string(packages), "redis")
}
