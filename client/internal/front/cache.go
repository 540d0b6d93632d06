package front

import (
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/access"
	"github.com/hotkey/hotkey/client/internal/core"
	"github.com/hotkey/hotkey/client/internal/store"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/ring"
)

// setTTL is how long a key stays armed and held. Its replies are read again much sooner.
const setTTL = time.Minute

// storedSet is a reply set as the store has it.
type storedSet = store.Result[*replySet]

// cache has the reply set of each key that is kept. The store says whether a set may be served.
type cache struct {
	config Config
	core   *core.Core
	store  *store.Store[*replySet]
	handle *core.Cache
	// latest remembers, by hash, how the last set of each key fared.
	latest [1024]atomic.Pointer[attempt]
}

func newCache(parts access.Parts, config Config) *cache {
	memory := store.Config{
		Clock: parts.Clock, Holds: parts.Core.Holds, TTL: max(setTTL, config.MaxAge),
		MaxEntries: math.MaxInt32, MaxBytes: config.MaxBytes, OnCramped: func() {},
	}
	if config.Keep == client.KeepAll {
		memory.KeepsCold = parts.Core.Cacheable
	}
	c := &cache{config: config, core: parts.Core, store: store.New[*replySet](memory)}
	c.handle = &core.Cache{Front: true, Store: coveredKeys{c.store, c}, Close: c.store.Close}
	return c
}

// coveredKeys is the store as the hot set sees it.
type coveredKeys struct {
	*store.Store[*replySet]
	cache *cache
}

func (k coveredKeys) Admit(key string, meter *tally.Meter) {
	if k.cache.covers(key) {
		k.Rank(key, meter)
	}
}

// covers reports whether a key is under one of the prefixes.
func (c *cache) covers(key string) bool {
	for _, prefix := range c.config.Prefixes {
		if strings.HasPrefix(key, prefix) {
			return detector.Countable(key)
		}
	}
	return false
}

// maxSetBytes caps the replies of one key.
func (c *cache) maxSetBytes() int64 { return c.config.MaxBytes / 8 }

// open returns a key's set, which may not be served yet, or nil if it is to have none.
func (c *cache) open(key string, now time.Duration) *storedSet {
	hash := ring.Hash(key)
	slot := &c.latest[hash%uint64(len(c.latest))]
	next := &attempt{hash: hash, began: now}
	if last := slot.Load(); last != nil && last.hash == hash && !last.hit.Load() {
		if now < last.began+last.pause() {
			return nil
		}
		next.futile = last.futile + 1
	}
	if !c.core.Cacheable(key) {
		return nil
	}
	set := c.store.Open(key, newReplySet(key, next), setBytes+2*int64(len(key)))
	if set != nil && set.Value.attempt == next {
		slot.Store(next)
	}
	return set
}

// discard drops replies, and those that are on their way.
func (c *cache) discard(changed changes) {
	if changed.all {
		c.store.Discard(nil, []string{""})
	}
	c.store.Discard(changed.keys, nil)
}

// attempt is one try at caching a key. Arming costs Redis a command, so a key
// that keeps changing before its first hit is tried ever more rarely.
type attempt struct {
	hash   uint64
	began  time.Duration
	futile int // the tries just before this one that gave no hit
	hit    atomic.Bool
}

func (a *attempt) pause() time.Duration {
	// One write can end several tries, since both Redis and the cluster tell of it.
	const free = 4
	if a.futile < free {
		return 0
	}
	return time.Millisecond << min(a.futile-free, 10)
}
