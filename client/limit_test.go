package client_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func limitOf(perSecond uint32) client.Rule {
	return client.Rule{Threshold: 1, Limit: detector.Limit{Count: perSecond}}
}

func admittedOf(c *client.Client, key string, calls int) (admitted int) {
	for range calls {
		if c.Allow(key) {
			admitted++
		}
	}
	return admitted
}

// limitedFleet is some clients that share the limit of one hot key.
type limitedFleet struct {
	*nodetest.Cluster
	t       *testing.T
	key     string // owned by node 0
	clients []*client.Client
}

func startLimitedFleet(t *testing.T, nodes, clients int, rule client.Rule) limitedFleet {
	t.Parallel()
	f := limitedFleet{Cluster: nodetest.Start(t, nodes, nodetest.Rules(app, rule)), t: t}
	f.key = keyOwnedBy(t, f.API(0), 0, 0)
	for range clients {
		f.clients = append(f.clients, connect(t, f.Addrs()...))
	}
	for _, c := range f.clients {
		eventually(t, "the key is hot", func() bool { return c.Observe(f.key) })
	}
	return f
}

// offer makes each client call at its rate, and returns how many calls a second
// were admitted. It goes by the time that has passed, so a busy machine makes
// the same calls, only less evenly.
func (f limitedFleet) offer(period time.Duration, rates ...float64) (perSecond float64) {
	made, admitted := make([]int, len(rates)), 0
	start := time.Now()
	for {
		<-time.After(2 * time.Millisecond)
		elapsed := time.Since(start)
		for i, rate := range rates {
			due := int(rate * elapsed.Seconds())
			admitted += admittedOf(f.clients[i], f.key, due-made[i])
			made[i] = due
		}
		if elapsed >= period {
			return float64(admitted) / elapsed.Seconds()
		}
	}
}

// settlesAt requires the admitted rate to be within 10% of want for two periods running.
func (f limitedFleet) settlesAt(what string, want float64, rates ...float64) {
	f.t.Helper()
	near := func(rate float64) bool { return math.Abs(rate-want) <= want/10 }
	var last float64
	for start := time.Now(); ; {
		rate := f.offer(1500*time.Millisecond, rates...)
		if near(last) && near(rate) {
			f.t.Logf("%s: %.1f/s admitted, of a limit of %.0f/s", what, (last+rate)/2, want)
			return
		}
		require.Less(f.t, time.Since(start), patience, "%s: %.1f/s admitted, not %.0f/s", what, rate, want)
		last = rate
	}
}

func TestLimitFollowsUnevenDemand(t *testing.T) {
	// Even shares would admit only 100 + 50 of these calls.
	f := startLimitedFleet(t, 1, 2, limitOf(200))
	f.settlesAt("90/10", 200, 450, 50)
	f.settlesAt("10/90", 200, 50, 450)
	f.Kill(0)
	f.settlesAt("10/90 with no node", 200, 50, 450)
}

func TestLimitHoldsWhileItsOwnerIsReplaced(t *testing.T) {
	f := startLimitedFleet(t, 3, 10, limitOf(100))
	rates := slices.Repeat([]float64{100}, 10)
	f.settlesAt("before", 100, rates...)
	f.Kill(0)
	during := f.offer(6*time.Second, rates...)
	t.Logf("the 6 s after the owner died: %.1f/s admitted", during)
	require.Less(t, during, 150.0)
	f.WaitReady()
	f.settlesAt("one busy client under the new owner", 100, 1000)
}

func TestFewCallsAreRefusedUnderTheLimit(t *testing.T) {
	f := startLimitedFleet(t, 1, 5, limitOf(100))
	random := rand.New(rand.NewPCG(1, 2))
	// At most 70 calls a second. Four in five go to one client, which changes twice.
	const calls = 420
	refused := 0
	for i := range calls {
		<-time.After(time.Duration(random.ExpFloat64() * float64(time.Second) / 70))
		to := i / (calls / 3)
		if random.IntN(5) == 0 {
			to = random.IntN(len(f.clients))
		}
		refused += 1 - admittedOf(f.clients[to], f.key, 1)
	}
	t.Logf("%d of %d calls refused", refused, calls)
	require.Less(t, refused, calls/10)
}

func TestObserveModeSwitchesALimitOff(t *testing.T) {
	rule := client.Rule{Threshold: 1, Window: time.Hour, Hold: time.Hour, Limit: detector.Limit{Count: 1, Per: time.Hour, Burst: 1}}
	f := startLimitedFleet(t, 1, 1, rule)
	c := f.clients[0]
	require.Equal(t, 1, admittedOf(c, f.key, 100))

	rule.Mode = detector.ModeObserve
	_, err := f.API(0).ApplyRules(t.Context(), &pb.ApplyRulesRequest{App: app, Rules: []*pb.Rule{wire.EncodeRule(rule)}})
	require.NoError(t, err)
	eventually(t, "every call is admitted", func() bool { return admittedOf(c, f.key, 100) == 100 })
	require.True(t, c.IsHot(f.key))
}

func TestStandaloneLimitIsOneTokenBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, client.Rule{Prefix: "user:", Threshold: 20, Limit: detector.Limit{Count: 3, Burst: 5}})
		require.Equal(t, 19+5, admittedOf(c, "user:1", 100), "the calls before the threshold, and the burst")
		require.True(t, c.Allow("user:2"))
		require.Equal(t, 5000, admittedOf(c, "unlimited", 5000))

		for range 30 {
			allowed, wait := c.Check("user:1")
			require.False(t, allowed)
			require.InDelta(t, time.Second/3, wait, float64(time.Millisecond))
			time.Sleep(wait)
			require.True(t, c.Allow("user:1"), "after the wait that was asked for")
		}
		time.Sleep(30 * time.Second)
		require.Equal(t, 5, admittedOf(c, "user:1", 100), "a pause saves up no more than the burst")
		time.Sleep(2 * time.Minute)
		require.Equal(t, 19+5, admittedOf(c, "user:1", 100), "the key had cooled")
	})
}

func TestLongKeysAreLimitedEachByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standalone(t, client.Rule{Prefix: "user:", Threshold: 1, Limit: detector.Limit{Count: 3}})
		long := "user:" + strings.Repeat("x", client.MaxKeyLen)
		require.Equal(t, 3, admittedOf(c, long+"a", 10))
		require.Equal(t, 3, admittedOf(c, long+"b", 10))
	})
}
