package redistier_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

type product struct {
	Name  string `json:"name"`
	Price int
}

// fetch reads a key through a tier, from an origin that has the given value.
func fetch[V any](t *testing.T, tier client.Tier[V], key string, atOrigin V) V {
	t.Helper()
	result := tier.Fetch(t.Context(), []client.Request{{Key: key}}, func(context.Context, []client.Request) []client.Result[V] {
		return []client.Result[V]{{Value: atOrigin}}
	})[0]
	require.NoError(t, result.Err)
	return result.Value
}

var shop = redistier.Config{Namespace: "shop", Timeout: patience, TokenTTL: patience, Logger: quiet}

func newTier[V any](t *testing.T, rdb redis.UniversalClient) *redistier.Tier[V] {
	t.Helper()
	tier, err := redistier.New[V](rdb, shop)
	require.NoError(t, err)
	return tier
}

// Running fleets and outside writers depend on these bytes. See docs/redis.md.
func TestStoredFormat(t *testing.T) {
	t.Parallel()
	ctx, rdb, o := t.Context(), redistest.Start(t).Client(), newOrigin()
	fetch(t, newTier[product](t, rdb), "product:42", product{"tea", 3})
	require.Equal(t, `1v:fedb191d:{"name":"tea","Price":3}`, rdb.Get(ctx, "shop:hk:product:42").Val())

	o.set("missing", -1)
	load := o.holdNextLoad(t)
	read := start(t, rdb, o, setup{}).getLater("missing")
	<-load.reached
	require.Regexp(t, `^1t:[A-Z2-7]{26}$`, rdb.Get(ctx, "shop:hk:missing").Val())
	load.open()
	_, err := read()
	require.ErrorIs(t, err, client.ErrNotFound)
	require.Equal(t, "1n:", rdb.Get(ctx, "shop:hk:missing").Val())
	require.EqualValues(t, 2, rdb.DBSize(ctx).Val())
}

func TestStoredNamesOfCopies(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), redistest.StartCluster(t)
	rdb := cluster.Client()
	names := []string{"shop:hk:k"}
	for i, tag := range []string{"bq", "wk", "ss", "fi", "ci", "vs", "rk", "gq"} {
		names = append(names, "shop:hk{"+tag+"}:k")
		require.Equal(t, i, cluster.Slot(names[i+1])/2048)
	}
	for _, name := range names {
		require.NoError(t, rdb.Set(ctx, name, "1n:", 0).Err())
	}
	require.NoError(t, newTier[int](t, rdb).Delete(ctx, []string{"k"}))
	require.Zero(t, rdb.DBSize(ctx).Val())
}

func TestWhatIsNoEntryIsAMissAndIsReplaced(t *testing.T) {
	t.Parallel()
	ctx, rdb := t.Context(), redistest.Start(t).Client()
	const name = "shop:hk:k"
	for what, command := range map[string][]any{
		"bad JSON":         {"set", name, "1v:fedb191d:{", "ex", 3600},
		"a later version":  {"set", name, "2v:{}", "ex", 3600},
		"an empty string":  {"set", name, "", "ex", 3600},
		"an eternal token": {"set", name, "1t:X"},
		"a list":           {"rpush", name, "x"},
	} {
		require.NoError(t, rdb.Del(ctx, name).Err())
		require.NoError(t, rdb.Do(ctx, command...).Err())
		tier := newTier[product](t, rdb)
		require.Equal(t, product{Price: 1}, fetch(t, tier, "k", product{Price: 1}), what)
		require.Equal(t, product{Price: 1}, fetch(t, tier, "k", product{Price: 2}), what)
		require.Zero(t, tier.Stats().Errors, what)
	}
}

func TestAnEntryOfAnOlderTypeIsAMiss(t *testing.T) {
	t.Parallel()
	type withStock struct {
		product
		Stock int
	}
	rdb := redistest.Start(t).Client()
	fetch(t, newTier[product](t, rdb), "k", product{"tea", 3})
	tier, want := newTier[withStock](t, rdb), withStock{product{"tea", 3}, 7}
	require.Equal(t, want, fetch(t, tier, "k", want))
	require.Equal(t, want, fetch(t, tier, "k", withStock{}))
	require.EqualValues(t, 1, tier.Stats().Undecodable)
}

type decimal struct{}

func (decimal) Encode(n int) ([]byte, error)    { return []byte(strconv.Itoa(n)), nil }
func (decimal) Decode(data []byte) (int, error) { return strconv.Atoi(string(data)) }

func TestOwnCodec(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t).Client()
	tier, err := redistier.NewWithCodec(rdb, shop, decimal{})
	require.NoError(t, err)
	fetch(t, tier, "k\xff\x00", 7)
	require.Equal(t, "1v:7", rdb.Get(t.Context(), "shop:hk:k\xff\x00").Val())
	require.Equal(t, 7, fetch(t, tier, "k\xff\x00", 8))
}

func refusal[V any](rdb redis.UniversalClient, config redistier.Config) error {
	_, err := redistier.New[V](rdb, config)
	return err
}

func TestNewRefuses(t *testing.T) {
	rdb, ring := redis.NewClient(&redis.Options{}), redis.NewRing(&redis.RingOptions{})
	defer func() { require.NoError(t, errors.Join(rdb.Close(), ring.Close())) }()
	type tree struct {
		Planted  time.Time
		Branches map[string][]*tree
	}
	require.NoError(t, refusal[tree](rdb, shop))
	for message, err := range map[string]error{
		"namespace is required":    refusal[int](rdb, redistier.Config{}),
		"letters, digits":          refusal[int](rdb, redistier.Config{Namespace: "{shop}"}),
		"inside another":           refusal[int](rdb, redistier.Config{Namespace: "shop:hk"}),
		"TTL is 30ns":              refusal[int](rdb, redistier.Config{Namespace: "shop", TTL: 30}),
		"MaxLoads is negative":     refusal[int](rdb, redistier.Config{Namespace: "shop", MaxLoads: -1}),
		"client is nil":            refusal[int](nil, shop),
		"Redis client is nil":      refusal[int]((*redis.Client)(nil), shop),
		"not a *redis.Ring":        refusal[int](ring, shop),
		"lose the field stock":     refusal[[]struct{ stock int }](rdb, shop),
		"value of type interface ": refusal[map[string]any](rdb, shop),
	} {
		require.ErrorContains(t, err, message)
	}
}
