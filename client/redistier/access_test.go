package redistier_test

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// exercise uses all that a tier does, as a user with some rights. It reports whether
// all of it worked, and returns the log.
func exercise(t *testing.T, server *redistest.Server, rights ...string) (worked bool, logged string) {
	ctx, admin, log := t.Context(), server.Client(), new(logBuffer)
	setUser := []any{"acl", "setuser", "shop", "reset", "on", ">secret", "~shop:hk*"}
	for _, right := range rights {
		setUser = append(setUser, right)
	}
	for _, command := range [][]any{setUser, {"flushall"}, {"script", "flush"}} {
		require.NoError(t, admin.Do(ctx, command...).Err())
	}
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), Username: "shop", Password: "secret"})
	defer rdb.Close()
	config := shop
	config.Logger, config.MaxWait = slog.New(slog.NewTextHandler(log, nil)), time.Millisecond
	tier, err := redistier.New[int](rdb, config)
	require.NoError(t, err)
	fetch(t, tier, "session:hush", 1)
	worked = fetch(t, tier, "session:hush", 2) == 1
	err = errors.Join(tier.Delete(ctx, []string{"session:hush"}), tier.Clear(ctx, "session:"))

	require.NotContains(t, fmt.Sprint(log, err), "hush")
	return worked && err == nil, log.String()
}

func documentedRights(t *testing.T) []string {
	manual, err := os.ReadFile("../../docs/redis.md")
	require.NoError(t, err)
	return strings.Fields(regexp.MustCompile(`(?m)^ACL SETUSER .*? (\+.*)$`).FindStringSubmatch(string(manual))[1])
}

func TestTheDocumentedCommandsSufficeAndAMissingOneIsNamed(t *testing.T) {
	t.Parallel()
	server, rights := redistest.Start(t), documentedRights(t)
	for _, enough := range [][]string{rights, strings.Fields("+@read +@scripting +@connection +set +del +unlink")} {
		worked, log := exercise(t, server, enough...)
		require.True(t, worked, enough)
		require.Empty(t, log)
	}
	for i, right := range rights {
		worked, log := exercise(t, server, slices.Delete(slices.Clone(rights), i, i+1)...)
		require.False(t, worked, right)
		require.Regexp(t, `(refused |\(in )`+strings.ToUpper(right[1:])+`[:)]`, log)
	}
}

func TestTheDocumentedCommandsSufficeOnACluster(t *testing.T) {
	t.Parallel()
	cluster, o := redistest.StartCluster(t), newOrigin()
	setUser := []any{"acl", "setuser", "shop", "on", ">secret", "~shop:hk*", "+cluster|shards", "+cluster|slots", "+asking"}
	for _, right := range documentedRights(t) {
		setUser = append(setUser, right)
	}
	for _, master := range cluster.Masters {
		require.NoError(t, master.Client().Do(t.Context(), setUser...).Err())
	}
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs(), Username: "shop", Password: "secret"})
	defer rdb.Close()
	i := start(t, rdb, o, setup{tier: redistier.Config{Split: splitAll}})
	for range 2 {
		require.NoError(t, i.Warm(t.Context(), keys(20)))
	}
	require.Equal(t, 20, o.loaded())
	require.NoError(t, i.tier.Clear(t.Context(), ""))
	require.Zero(t, cluster.Client().DBSize(t.Context()).Val())
}

func TestTLSAndAPassword(t *testing.T) {
	t.Parallel()
	server := redistest.StartTLS(t, "--requirepass", "right")
	connect := func(password string, roots *x509.CertPool) (*redistier.Tier[int], *logBuffer) {
		options, err := redis.ParseURL("rediss://:" + password + "@" + server.TLSAddr + "/2")
		require.NoError(t, err)
		options.TLSConfig.RootCAs = roots
		rdb, config, log := redis.NewClient(options), shop, new(logBuffer)
		t.Cleanup(func() { _ = rdb.Close() })
		config.Logger = slog.New(slog.NewTextHandler(log, nil))
		tier, err := redistier.New[int](rdb, config)
		require.NoError(t, err)
		require.NotContains(t, tier.Describe().Store, password)
		return tier, log
	}
	tier, _ := connect("right", server.Roots)
	fetch(t, tier, "k", 1)
	require.Equal(t, 1, fetch(t, tier, "k", 2))

	for cause, c := range map[string]struct {
		password string
		roots    *x509.CertPool
	}{"WRONGPASS": {"hunter2", server.Roots}, "unknown authority": {"right", x509.NewCertPool()}} {
		refused, log := connect(c.password, c.roots)
		for range 5 {
			require.Equal(t, 2, fetch(t, refused, "k", 2))
		}
		require.Contains(t, log.String(), cause)
		require.NotContains(t, log.String(), c.password)
		require.ErrorContains(t, refused.Delete(t.Context(), []string{"k"}), cause)
	}
	require.NoError(t, tier.Delete(t.Context(), []string{"k"}))
	require.Equal(t, 3, fetch(t, tier, "k", 3))
}

func TestStoreNamesTellStoresApart(t *testing.T) {
	describe := func(options redis.UniversalOptions, config redistier.Config) client.TierInfo {
		rdb := redis.NewUniversalClient(&options) // which dials nothing
		defer rdb.Close()
		config.Namespace = cmp.Or(config.Namespace, "shop")
		tier, err := redistier.New[int](rdb, config)
		require.NoError(t, err)
		return tier.Describe()
	}
	at := func(addrs ...string) redis.UniversalOptions { return redis.UniversalOptions{Addrs: addrs} }
	var usual redistier.Config
	machine, err := os.Hostname()
	require.NoError(t, err)
	require.Equal(t, client.TierInfo{Store: "redis:shop@eu.invalid:6379/0", TTL: 5 * time.Minute}, describe(at("eu.invalid:6379"), usual))
	for want, got := range map[string]client.TierInfo{
		"redis:shop@us.invalid:6379/3":                describe(redis.UniversalOptions{Addrs: []string{"us.invalid:6379"}, DB: 3}, usual),
		"redis:shop@" + machine + "/127.0.0.1:6379/0": describe(at("127.0.0.1:6379"), usual),
		"redis:shop@" + machine + "/127.0.0.1:1/0":    describe(at("localhost:1"), usual),
		"redis:shop@" + machine + "/127.0.0.1:2/0":    describe(at("[::1]:2"), usual),
		"redis:shop@eu.invalid:2/0":                   describe(at("EU.invalid.:2"), usual),
		"redis:shop@eu.invalid:1/0":                   describe(at("redis://:secret@eu.invalid:1"), usual),
		"redis:shop@a.invalid:1,b.invalid:1":          describe(at("b.invalid:1", "a.invalid:1"), usual),
		"redis:shop@sentinel/0":                       describe(redis.UniversalOptions{Addrs: []string{"127.0.0.1:1"}, MasterName: "main"}, usual),
		"redis:shop+copies@eu":                        describe(at("127.0.0.1:6379"), redistier.Config{Place: "eu", Split: redistier.SplitHot}),
	} {
		require.Equal(t, want, got.Store)
	}
	long := strings.Repeat("é", 200)
	a, b := describe(at(), redistier.Config{Place: long + "a"}).Store, describe(at(), redistier.Config{Place: long + "b"}).Store
	require.NotEqual(t, a, b)
	require.True(t, strings.HasPrefix(a, "redis:") && len(a) <= 200 && utf8.ValidString(a), a)
}
