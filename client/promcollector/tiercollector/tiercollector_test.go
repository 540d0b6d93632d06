package tiercollector_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/promcollector/tiercollector"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

func TestBreakerStateFollowsRedis(t *testing.T) {
	server := redistest.Start(t)
	tier, err := redistier.New[int](server.Client(), redistier.Config{Namespace: "shop"})
	require.NoError(t, err)
	collector := tiercollector.New("rows", tier)
	shows := func(closed, open int) error {
		return testutil.CollectAndCompare(collector, strings.NewReader(fmt.Sprintf(`
			# HELP hotkey_tier_breaker_state 1 for the state of the breaker that is most open.
			# TYPE hotkey_tier_breaker_state gauge
			hotkey_tier_breaker_state{state="closed",tier="rows"} %d
			hotkey_tier_breaker_state{state="half-open",tier="rows"} 0
			hotkey_tier_breaker_state{state="open",tier="rows"} %d
		`+"\n", closed, open)), "hotkey_tier_breaker_state")
	}
	require.NoError(t, shows(1, 0))

	server.Kill()
	origin := func(context.Context, []client.Request) []client.Result[int] { return []client.Result[int]{{}} }
	require.Eventually(t, func() bool {
		tier.Fetch(t.Context(), []client.Request{{Key: "k"}}, origin)
		return shows(0, 1) == nil
	}, time.Minute, time.Millisecond)
}
