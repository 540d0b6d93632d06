// Package front sits on the connection between a Redis client and its server. It
// counts keys, answers some reads from memory, and passes all else on as it came.
// The proxy and rediscache both run it. docs/redis-front.md says why replies stay fresh.
//
// Locks come in this order: a connection's, a reply set's, the store's.
package front

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/access"
	"github.com/hotkey/hotkey/client/internal/socket"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
)

// Config configures a Front. With the zero value it only counts.
type Config struct {
	// Prefixes say which keys may be cached, and which are invalidated when they are written.
	Prefixes []string
	Keep     client.Keep
	// MaxBytes caps the memory of all replies. One key may take an eighth. Default: 64 MiB.
	MaxBytes int64
	// MaxAge bounds how long a change that Redis does not announce stays unseen. Default: 4 s.
	MaxAge time.Duration
}

func (c Config) check() error {
	switch {
	case c.Keep > client.KeepAll:
		return errors.New("set Keep to KeepHot or KeepAll")
	case slices.ContainsFunc(c.Prefixes, func(prefix string) bool { return strings.HasSuffix(prefix, "*") }):
		return errors.New("a prefix to cache is not a pattern; leave out the *")
	case c.MaxBytes < 0:
		return errors.New("MaxBytes is negative")
	case c.MaxAge < 0:
		return errors.New("MaxAge is negative")
	case slices.ContainsFunc(c.Prefixes, func(prefix string) bool { return len(prefix) > client.MaxKeyLen }):
		return fmt.Errorf("a prefix is longer than %d bytes", client.MaxKeyLen)
	}
	return nil
}

// Front is the memory and the counts that the connections to some servers share.
type Front struct {
	access.Parts
	cache     *cache
	announcer announcer
	// Hits and misses are the reads of keys under the prefixes.
	commands, hits, misses tally.Counter

	// buffered is what the connections with much waiting have, together.
	buffered atomic.Int64
	sockets  socket.Group
	lanes    atomic.Uint32
	serial   atomic.Uint64 // of servers
	// heardAt is when a client was last told of another's doing, by a message or by the end of a blocking
	// command. It must not then read what was there before, so hits wait for a later ping.
	heardAt atomic.Int64

	mu      sync.Mutex
	servers []*Server // that are being tracked; replaced at each change
	closed  bool
}

// New returns a front that reports through a client.
func New(c *client.Client, config Config) (*Front, error) {
	if c == nil {
		return nil, errors.New("hotkey: the client is nil")
	}
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("hotkey: %w", err)
	}
	config.Prefixes = slices.Clone(config.Prefixes)
	config.MaxBytes, config.MaxAge = cmp.Or(config.MaxBytes, 64<<20), min(cmp.Or(config.MaxAge, lease.Term), clock.Forever)
	f := &Front{Parts: access.PartsOf(c)}
	f.cache = newCache(f.Parts, config)
	f.announcer.client, f.announcer.Parts, f.announcer.prefixes = c, f.Parts, config.Prefixes
	f.cache.handle.Fill, f.cache.handle.Figures = f.armEarly, f.figures
	if err := f.Core.Caches.Add(f.cache.handle); err != nil {
		return nil, err
	}
	for _, prefix := range config.Prefixes {
		f.Core.Hot.Readmit(prefix)
	}
	return f, nil
}

// Close drops all replies and closes the servers. Connections go on, and cache nothing.
func (f *Front) Close() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.cache.store.Close()
	f.Core.Caches.Remove(f.cache.handle)
	for _, server := range f.allServers() {
		server.Close()
	}
}

// advance moves a time on, and never back.
func advance(at *atomic.Int64, to time.Duration) {
	for old := at.Load(); old < int64(to) && !at.CompareAndSwap(old, int64(to)); {
		old = at.Load()
	}
}

func (f *Front) allServers() []*Server {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.servers
}

// armEarly prepares for a key that has just turned hot. In a Redis Cluster only the
// key's first read tells which server has it, so that read arms it and waits.
func (f *Front) armEarly(key string, _ float64) {
	if !f.cache.covers(key) {
		return
	}
	now := f.Clock.Now()
	for _, server := range f.allServers() {
		if tracking := server.tracking.Load(); tracking != nil && !tracking.cluster {
			if set := f.cache.open(key, now); set != nil {
				server.wanted.Store(true)
				set.Value.arm(tracking, *server.usualDB.Load(), now)
			}
		}
	}
}
