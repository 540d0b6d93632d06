package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
)

func TestInvalidateSaysWhatItTookAndWhoHeldIt(t *testing.T) {
	cluster := useCluster(t, 3)
	for range 2 {
		c, err := client.New(client.Config{App: "shop", Nodes: cluster.Addrs()})
		require.NoError(t, err)
		defer c.Close()
		cache, err := client.NewCache(c, client.CacheConfig[int]{
			Keep: client.KeepAll, TTL: time.Hour, Load: func(context.Context, string) (int, error) { return 1, nil },
		})
		require.NoError(t, err)
		require.NoError(t, c.WaitReady(t.Context()))
		for _, key := range []string{"product:1", "product:2"} {
			require.Eventually(t, func() bool {
				before := cache.Stats().Hits
				_, err := cache.Get(t.Context(), key)
				return err == nil && cache.Stats().Hits > before
			}, patience, poll)
		}
	}

	p := start(t, "invalidate", "--prefix", "product:*")
	require.Zero(t, p.wait())
	require.Equal(t, "Invalidated 1 prefix of app shop.\n  every key that begins with exactly \"product:*\"\nNo client held a copy in memory.\n", p.out.String())
	require.Equal(t, "Note: * is no wildcard. For every key that begins with \"product:\", use --prefix product:\n", p.err.String())

	p = start(t, "invalidate", "product:")
	require.Zero(t, p.wait())
	require.Contains(t, p.out.String(), "exactly the key \"product:\"\nNo client held")
	require.Contains(t, p.err.String(), "taken as one whole key")

	p = start(t, "invalidate", "product:1", "a", "b", "c", "\x1b[2J", "e", "f")
	require.Zero(t, p.wait())
	require.Contains(t, p.out.String(), "  exactly the key \"\\x1b[2J\"\n  and 2 more\n2 clients held a copy in memory.\n")
	require.Empty(t, p.err.String())
	require.JSONEq(t, `{"app":"shop","keys":0,"prefixes":1,"holders":2}`, succeeds(t, "invalidate", "--prefix", "product:", "--json"))
}
