package apps_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/testkit/race"
	"github.com/hotkey/hotkey/node/internal/apps"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

var redis = store("redis:shop", "product:", time.Hour)

func TestWhoIsAskedForWhat(t *testing.T) {
	f := newFleet(t)
	bloom := &pb.Tier{Store: "bloom:shop", Prefix: []byte("product:"), Filter: true}
	reader := f.client("reader", deletes, redis, bloom, store("", "user:", 0))
	other := f.client("other", deletes, store("", "user:", 0))
	outside := f.App(app)
	key, prefix := []string{"product:1", "order:1"}, []string{"pro"}
	const (
		redisKey = "reader [redis:shop] keys=[product:1] prefixes=[]"
		bloomKey = "reader [bloom:shop] keys=[product:1] prefixes=[]"
		redisAll = "reader [redis:shop] keys=[] prefixes=[product:]"
	)
	for name, c := range map[string]struct {
		plan apps.Plan
		want []string
	}{
		"no tier":               {outside.Plan(apps.Write{Keys: []string{"product"}, Prefixes: []string{"order:"}}), nil},
		"a key":                 {outside.Plan(apps.Write{Keys: key}), []string{redisKey, bloomKey}},
		"Redis is seen to":      {outside.Plan(apps.Write{Keys: key, RedisDeleted: true}), []string{bloomKey}},
		"a wide prefix":         {outside.Plan(apps.Write{Prefixes: prefix}), []string{redisAll}},
		"a narrow prefix":       {outside.Plan(apps.Write{Prefixes: []string{"product:7"}}), []string{"reader [redis:shop] keys=[] prefixes=[product:7]"}},
		"a prefix with rows":    {outside.Plan(apps.Write{Prefixes: prefix, AddsRows: true}), []string{redisAll, "reader [bloom:shop] keys=[] prefixes=[product:]"}},
		"the sender's stores":   {reader.Plan(apps.Write{Keys: key, Prefixes: prefix}), nil},
		"the sender lacks them": {other.Plan(apps.Write{Keys: key}), []string{redisKey, bloomKey}},
		"private, from a link":  {other.Plan(apps.Write{Keys: []string{"user:1"}}), []string{"reader [] keys=[user:1] prefixes=[]"}},
		"private, from outside": {outside.Plan(apps.Write{Keys: []string{"user:1"}}), []string{"reader [] keys=[user:1] prefixes=[]", "other [] keys=[user:1] prefixes=[]"}},
	} {
		asked, err := f.carryOut(c.plan)
		require.NoError(t, err, name)
		require.ElementsMatch(t, c.want, asked, name)
		require.Equal(t, c.want == nil, c.plan.Empty(), name)
	}
}

func TestOneClientDeletesAndTheWorkIsSpread(t *testing.T) {
	f := newFleet(t)
	for i := range 5 {
		f.client(fmt.Sprint(i), deletes, redis)
	}
	clients := map[string]bool{}
	for range 500 {
		asked, err := f.write("product:1")
		require.NoError(t, err)
		require.Len(t, asked, 1)
		clients[asked[0]] = true
	}
	require.Len(t, clients, 5)
}

func TestAnotherClientStepsIn(t *testing.T) {
	for name, bad := range map[string]behaviour{"fails": fails, "hangs": hangs, "unlinks": unlinks} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t)
			f.client("bad", bad, redis)
			f.client("good", deletes, redis)
			start, tried := time.Now(), false
			for range 300 {
				asked, err := f.write("product:1")
				require.NoError(t, err, name)
				tried = tried || len(asked) == 2
			}
			require.True(t, tried, name)
			require.LessOrEqual(t, time.Since(start), timeout/3, "a client that hangs delays only one write")
		})
	}
}

func TestFailuresNameTheStoreAndTheWayOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		for range 20 {
			f.client("a", fails, redis)
		}
		f.client("b", hangs, store("disk", "file:", time.Hour), store("", "user:", 0))
		f.client("c", deletes, store("memcached", "page:", time.Hour)).Detach()
		f.client("d", unlinks, store("", "cart:", 0))
		for key, want := range map[string]string{
			"product:1": `the store "redis:shop" (client "a": "refused\x1b[2J"): try again once it answers, or delete the entries there yourself and set tier_deleted`,
			"file:1":    `the store "disk" (client "b": no answer in time)`,
			"user:1":    `own tier for the prefix "user:" (client "b": no answer in time)`,
			"page:1":    `the store "memcached" (no linked client has it): start a client that has it, or wait`,
		} {
			start := time.Now()
			asked, err := f.write(key)
			require.Equal(t, codes.Unavailable, status.Code(err))
			require.ErrorContains(t, err, want)
			require.LessOrEqual(t, len(asked), 4)
			require.LessOrEqual(t, time.Since(start), timeout)
		}
		_, err := f.write("cart:1")
		require.NoError(t, err, "a private tier ends with its client")
	})
}

func TestAStoreWaitsBrieflyForItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		f.client("old", deletes, redis).Detach()
		linked := make(chan *apps.Link, 1)
		time.AfterFunc(time.Second, func() { linked <- f.client("new", deletes, redis) })
		asked, err := f.write("product:1")
		require.NoError(t, err)
		require.Len(t, asked, 1)

		(<-linked).Detach()
		time.Sleep(time.Minute)
		start := time.Now()
		_, err = f.write("product:1")
		require.ErrorContains(t, err, "no linked client has it")
		require.Zero(t, time.Since(start))
	})
}

func TestAStoreIsReachedUnderAnotherPrefix(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		f.client("old", deletes, store("redis:shop", "", time.Hour)).Detach()
		current := f.client("new", deletes, redis)
		_, err := f.write("product:1")
		require.NoError(t, err)
		asked, err := f.carryOut(current.Plan(apps.Write{Keys: []string{"product:1"}}))
		require.NoError(t, err)
		require.Empty(t, asked)
		_, err = f.write("user:1")
		require.ErrorContains(t, err, "no linked client has it")
	})
}

func TestManyKeysGoInPages(t *testing.T) {
	f := newFleet(t)
	f.client("reader", deletes, redis)
	var keys []string
	for i := range 1000 {
		keys = append(keys, fmt.Sprintf("product:%4000d", i))
	}
	asked, err := f.write(keys...)
	require.NoError(t, err)
	require.Equal(t, len(keys), strings.Count(strings.Join(asked, ""), "product:"))
	for _, deletion := range asked {
		require.Less(t, len(deletion), 1<<20)
	}
}

func TestTiersHaveLimits(t *testing.T) {
	f := newFleet(t)
	many := func(name string, n, size int) (tiers []*pb.Tier) {
		for i := range n {
			tiers = append(tiers, store(name, fmt.Sprintf("%*d", size, i), time.Hour))
		}
		return tiers
	}
	full := f.client("full", deletes, many("old", 2000, 4)...)
	l := f.client("late", deletes)
	require.ErrorContains(t, l.SetTiers([]*pb.Tier{redis}), "at most 2000 different tiers")
	full.Detach()
	require.NoError(t, l.SetTiers([]*pb.Tier{redis}), "a store that no client has makes room")
	for want, tiers := range map[string][]*pb.Tier{
		"at most 2000":     many("s", 2001, 4),
		"512 KiB":          many("s", 200, 4000),
		"longer than 200":  {store(strings.Repeat("s", 201), "", 0)},
		"longer than 4096": many("s", 1, 4097),
		"negative":         {store("s", "", -1)},
	} {
		require.ErrorContains(t, l.SetTiers(tiers), want)
	}
}

func fleetOf(clients int) (writer *apps.Link, w apps.Write) {
	r := apps.New()
	for range clients {
		writer = r.Attach(app, "", nil)
		_ = writer.SetTiers([]*pb.Tier{redis, store("redis:shop", "user:", time.Hour)})
	}
	return writer, apps.Write{Keys: []string{"product:1"}}
}

func TestFindingNothingToDoAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	writer, w := fleetOf(100)
	require.Zero(t, testing.AllocsPerRun(100, func() { writer.Plan(w) }))
}

func BenchmarkFindingNothingToDo(b *testing.B) {
	for _, clients := range []int{1, 10_000} {
		b.Run(fmt.Sprint(clients), func(b *testing.B) {
			writer, w := fleetOf(clients)
			for b.Loop() {
				writer.Plan(w)
			}
		})
	}
}
