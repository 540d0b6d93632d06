package client_test

import (
	"context"
	"regexp"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
)

// ownLabels returns the profiler labels of the goroutine that calls it.
func ownLabels() string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, ".ownLabels+") {
			return regexp.MustCompile(`{.*}`).FindString(stack)
		}
	}
	return "no such goroutine"
}

func TestALoadHasTheProfilerLabelsOfItsOwnReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		labels := map[string]string{}
		cache, _ := newCache(t, standalone(t, neverHot), client.CacheConfig[int]{
			Load: func(_ context.Context, key string) (int, error) { labels[key] = ownLabels(); return 0, nil },
		})
		for _, route := range []string{"cart", "search"} {
			pprof.Do(t.Context(), pprof.Labels("route", route), func(ctx context.Context) { _, _ = cache.Get(ctx, route) })
			synctest.Wait() // until the goroutine is free for the next load
		}
		get(t, cache, "plain")
		require.Equal(t, map[string]string{"cart": `{"route":"cart"}`, "search": `{"route":"search"}`, "plain": ""}, labels)
	})
}
