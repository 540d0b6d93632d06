package rig

import (
	"context"
	"crypto/tls"
	"iter"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

// Redis is a redis-server process.
type Redis struct {
	Process
	Addr  string
	Admin *redis.Client
	// TLS is what a client needs at Addr, or nil.
	TLS          *tls.Config
	certificates string // the directory
}

// StartRedis starts a server, or skips the row if there is none to start.
func (r *Rig) StartRedis() *Redis { return r.adopt(redistest.Start(r)) }

// StartRedisTLS starts a server whose Addr speaks TLS.
func (r *Rig) StartRedisTLS() *Redis {
	server := redistest.StartTLS(r)
	s := r.adopt(server.Server)
	s.Addr, s.TLS, s.certificates = server.TLSAddr, &tls.Config{RootCAs: server.Roots, ServerName: "localhost"}, filepath.Dir(server.CAFile)
	return s
}

// StartRedisCluster starts a Redis Cluster, and returns its three masters.
func (r *Rig) StartRedisCluster() (masters []*Redis) {
	for _, server := range redistest.StartCluster(r).Masters {
		masters = append(masters, r.adopt(server))
	}
	return masters
}

func (r *Rig) adopt(server *redistest.Server) *Redis {
	s := &Redis{Process: Process{rig: r}, Addr: server.Addr(), Admin: server.Client()}
	pid, err := strconv.Atoi(s.info("Server", "process_id"))
	require.NoError(r, err)
	s.pid = pid
	return s
}

func (s *Redis) info(section, field string) string {
	info, err := s.Admin.InfoMap(s.rig.ctx, section).Result()
	require.NoError(s.rig, err)
	return info[section][field]
}

// Calls returns how often the server has run a command, named in lower case.
func (s *Redis) Calls(command string) int {
	stats := s.info("Commandstats", "cmdstat_"+command)
	if stats == "" {
		return 0
	}
	first, _, _ := strings.Cut(stats, ",")
	calls, err := strconv.Atoi(strings.TrimPrefix(first, "calls="))
	require.NoError(s.rig, err)
	return calls
}

// Rueidis returns a rueidis client, with a local cache of so many bytes for each
// server, or none. Its buffers are the size of go-redis's: by default they are
// half a megabyte each, which would count against it wherever memory is measured.
func (s *Redis) Rueidis(cacheBytes int) rueidis.Client {
	c, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{s.Addr}, DisableCache: cacheBytes == 0, CacheSizeEachConn: cacheBytes,
		ReadBufferEachConn: 32 << 10, WriteBufferEachConn: 32 << 10, RingScaleEachConn: 8, PipelineMultiplex: -1,
		ConnWriteTimeout: patience,
	})
	require.NoError(s.rig, err)
	s.rig.Cleanup(c.Close)
	return c
}

// Feed counts one read for each number, with pipelined INCR and EXPIRE.
func (s *Redis) Feed(ids iter.Seq[int], window time.Duration) {
	s.rig.Within(func() {
		c := s.Rueidis(0)
		pipelines, ctx := errgroup.WithContext(s.rig.ctx)
		pipelines.SetLimit(3) // so that the server never waits for this process
		var commands rueidis.Commands
		send := func(commands rueidis.Commands) { pipelines.Go(func() error { return Pipeline(ctx, c, commands) }) }
		for id := range ids {
			key := keys.Name(id)
			commands = append(commands, c.B().Incr().Key(key).Build(), c.B().Expire().Key(key).Seconds(int64(window.Seconds())).Build())
			if len(commands) == 2*BatchSize {
				send(commands)
				commands = make(rueidis.Commands, 0, 2*BatchSize)
			}
		}
		send(commands)
		require.NoError(s.rig, pipelines.Wait())
	})
}

// Pipeline runs commands, and returns the first error.
func Pipeline(ctx context.Context, c rueidis.Client, commands rueidis.Commands) error {
	for _, result := range c.DoMulti(ctx, commands...) {
		if err := result.Error(); err != nil {
			return err
		}
	}
	return nil
}
