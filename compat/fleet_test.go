package compat_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	patience, poll = time.Minute, 20 * time.Millisecond

	app = "shop"
	// Every key begins with the cached prefix, and its tag puts it in one slot of a Cluster.
	prefix = "{product}:"
)

// fleet is a client of each library. They last through the faults of a test.
type fleet map[string]driver

func startFleet(t *testing.T, to target) fleet {
	f := fleet{}
	for name, library := range libraries {
		if installed(t, name) {
			f[name] = library.start(t, to)
		}
	}
	return f
}

// each runs a step with one library at a time, so that the server's counts are that library's.
// The master is a direct client of the server that has the keys.
func (f fleet) each(t *testing.T, stage string, master *redis.Client, step func(session)) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		t.Run(stage+"/"+name, func(t *testing.T) { step(session{t, f[name], master, libraries[name].ownCache}) })
	}
}

type session struct {
	*testing.T
	driver   driver
	master   *redis.Client
	ownCache bool
}

func newKey() string { return prefix + rand.Text() }

func (s session) do(operation string, args ...string) []string {
	s.Helper()
	values, err := s.driver(operation, args...)
	require.NoError(s, err, operation)
	return values
}

func (s session) recovers() {
	s.reconnects()
	s.works()
}

// reconnects waits until the library is back on the proxy, by its own logic.
func (s session) reconnects() {
	key := newKey()
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		_, err := s.driver("set", key, "back")
		require.NoError(t, err)
		values, err := s.driver("pipeline", key)
		require.NoError(t, err)
		require.Equal(t, []string{"back"}, values)
	}, patience, poll)
	s.hits(key, "back")
}

func (s session) works() {
	s.readsAreFreshHits()
	s.pipelinesAndTransactions()
	s.pubSub()
	s.blocks()
}

// hits waits until a read does not reach the server, which also shows that it went through the proxy.
func (s session) hits(key, want string) {
	s.Helper()
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		before := calls(t, s.master, "get")
		values, err := s.driver("get", key)
		require.NoError(t, err)
		require.Equal(t, []string{want}, values)
		require.Equal(t, before, calls(t, s.master, "get"), "GETs that the server ran")
	}, patience, poll)
}

func (s session) readsAreFreshHits() {
	key := newKey()
	s.hits(key, "")
	s.do("set", key, "through")
	if !s.ownCache {
		require.Equal(s, []string{"through"}, s.do("get", key), "at once")
	}
	s.hits(key, "through")
	require.NoError(s, s.master.Set(s.Context(), key, "direct", 0).Err())
	s.hits(key, "direct")
}

func (s session) pipelinesAndTransactions() {
	cached, cold := newKey(), newKey()
	s.do("set", cached, "41")
	s.do("set", cold, "cold")
	s.hits(cached, "41")
	require.Equal(s, []string{"41", "cold", "", "41"}, s.do("pipeline", cached, cold, newKey(), cached))
	require.Equal(s, []string{"42", "42"}, s.do("transaction", cached))
	s.hits(cached, "42")
}

func (s session) pubSub() {
	channel := newKey()
	s.do("subscribe", channel)
	require.NoError(s, s.master.Publish(s.Context(), channel, "news").Err())
	require.Equal(s, []string{"news"}, s.do("receive"))
}

func (s session) blocks() {
	key, pushed := newKey(), make(chan struct{})
	defer func() { <-pushed }()
	go func() {
		defer close(pushed)
		assert.EventuallyWithT(s, func(t *assert.CollectT) {
			require.Positive(t, figure(t, s.master, "clients", `blocked_clients:(\d+)`))
		}, patience, poll)
		assert.NoError(s, s.master.RPush(s.Context(), key, "job").Err())
	}()
	require.Equal(s, []string{"job"}, s.do("pop", key))
}

func calls(t require.TestingT, server *redis.Client, command string) int {
	return figure(t, server, "commandstats", "cmdstat_"+regexp.QuoteMeta(command)+`:calls=(\d+)`)
}

// figure returns a number from INFO, which leaves out those of commands that never ran.
func figure(t require.TestingT, server *redis.Client, section, pattern string) (n int) {
	info, err := server.Info(context.Background(), section).Result()
	require.NoError(t, err)
	if match := regexp.MustCompile(pattern).FindStringSubmatch(info); match != nil {
		n, _ = strconv.Atoi(match[1])
	}
	return n
}

func nodeID(t *testing.T, server *redis.Client) string {
	id, err := server.Do(t.Context(), "cluster", "myid").Result()
	require.NoError(t, err)
	return fmt.Sprint(id)
}
