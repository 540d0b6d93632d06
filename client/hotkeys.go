package client

import (
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/ring"
)

// heatDecay is the part of a key's heat that is left after a tick, which gives
// it a memory of about 5 s.
const heatDecay = 0.98

// neverRead is further back than any window reaches.
const neverRead = -detector.MaxWindow

// hotKey is a key that is hot on this client.
type hotKey struct {
	hits, otherReads tally.Counter
	announced        atomic.Bool // some link claims it
	heat             atomic.Uint64
	bucket           atomic.Pointer[bucket] // if its rule has a limit
	key              string

	// The client's lock guards the rest.
	place    int // in hotList
	rule     *detector.Rule
	claims   []*session  // the links whose nodes hold it hot
	oneClaim [1]*session // the usual home of claims
	lastRead time.Duration
	recent   uint64 // reads in this tick
	orphan   orphan
	pinned   bool         // by a pin, which is not the client's to pass on
	withheld bool         // it may not be cached for now
	cache    *cacheHandle // that serves its prefix, if any
	admitted bool         // to that cache
}

// readsPerTick is the key's recent rate on this client.
func (h *hotKey) readsPerTick() float64 { return math.Float64frombits(h.heat.Load()) }

func (h *hotKey) setReadsPerTick(reads float64) { h.heat.Store(math.Float64bits(reads)) }

// heatUp makes a key hot, for the node of a link or, without one, by the client's own count.
func (c *Client) heatUp(key string, claim *session) *hotKey {
	h := &hotKey{key: key, lastRead: neverRead, rule: c.rules.Load().Match(key), cache: c.cacheFor(key)}
	if claim != nil {
		h.claims = append(h.oneClaim[:0], claim)
	}
	h.announced.Store(claim != nil || c.config.Standalone)
	// A newcomer must not rank below keys that nobody reads any more.
	h.setReadsPerTick(float64(h.rule.Threshold) / float64(c.pace.Load().clients) * float64(tickEvery) / float64(h.rule.Window))
	if c.applyRule(h); !h.admitted {
		c.hot.Set(key, h) // else its cache has done so
	}
	h.place, c.hotList = len(c.hotList), append(c.hotList, h)
	nudge(c.busy)
	c.emit(Event{Key: key, Hot: true})
	return h
}

// cool moves the last key of hotList into the gap, so a walk that cools must go backwards.
func (c *Client) cool(h *hotKey) {
	h.withheld = true
	c.applyRule(h)
	c.hot.Delete(h.key)
	last := len(c.hotList) - 1
	c.hotList[h.place], c.hotList[last].place = c.hotList[last], h.place
	c.hotList[last], c.hotList = nil, c.hotList[:last]
	c.cooled[0] = append(c.cooled[0], h)
	c.emit(Event{Key: h.key})
}

// applyRule brings a key's limit, and its place in a cache, into line with its rule and state.
func (c *Client) applyRule(h *hotKey) {
	h.rule = c.rules.Load().Match(h.key)
	c.applyLimit(h)
	admitted := h.cache != nil && !h.withheld && h.rule.Mode != detector.ModeObserve
	switch {
	case admitted == h.admitted:
	case admitted:
		h.cache.admit(h)
	default:
		h.cache.expel(h.key)
	}
	h.admitted = admitted
}

func (c *Client) claim(s *session, keys []string, pinned bool) {
	for _, key := range keys {
		h := c.hot.Get(key)
		if h == nil {
			h = c.heatUp(strings.Clone(key), s)
		} else if !slices.Contains(h.claims, s) {
			h.claims, h.withheld = append(h.claims, s), false
			h.announced.Store(true)
			c.applyRule(h)
		}
		h.pinned = pinned
	}
}

// unclaim takes a node's word that keys have cooled.
func (c *Client) unclaim(s *session, keys []string) {
	for _, key := range keys {
		h := c.hot.Get(key)
		if h == nil {
			continue
		}
		h.claims = slices.DeleteFunc(h.claims, func(claim *session) bool { return claim == s })
		if len(h.claims) == 0 {
			c.cool(h)
		} else if h.cache != nil {
			h.cache.discard([]string{h.key}, nil) // that node will soon stop reporting its invalidations
		}
	}
}

// dropClaims ends a link's claims without cooling the keys.
func (c *Client) dropClaims(s *session, lost func(key string) bool) {
	now, announcer := c.clock.Now(), s.run()
	for _, h := range c.hotList {
		if i := slices.Index(h.claims, s); i >= 0 && lost(h.key) {
			if h.claims = slices.Delete(h.claims, i, i+1); len(h.claims) == 0 {
				h.announced.Store(false)
				h.orphan = orphan{since: now, announcer: announcer}
			}
		}
	}
}

// gather moves the reads of hot keys, which they count for themselves, into the next report.
func (c *Client) gather(now time.Duration) {
	var report []detector.Access
	take := func(h *hotKey) {
		hits := h.hits.Take()
		reads := hits + h.otherReads.Take()
		if reads == 0 {
			return
		}
		if hits > 0 {
			h.cache.hits.Add(hits)
		}
		h.lastRead, h.recent = now, h.recent+reads
		report = append(report, detector.Access{Key: h.key, Count: uint32(min(reads, math.MaxUint32))})
	}
	for _, h := range c.hotList {
		take(h)
	}
	for _, h := range slices.Concat(c.cooled[:]...) {
		take(h)
	}
	if c.config.Standalone {
		c.follow(c.local.Add(now, report))
		return
	}
	for _, access := range report {
		if _, load := c.reporter.tally.Add(ring.Hash(access.Key), access.Key, access.Count); load != tally.Unchanged {
			c.reporter.heed(load, access.Count)
		}
	}
}

func (c *Client) reviewHotKeys(now time.Duration) {
	offers := map[*session][]string{}
	for _, h := range slices.Backward(c.hotList) {
		h.setReadsPerTick(heatDecay*h.readsPerTick() + (1-heatDecay)*float64(h.recent))
		h.recent = 0
		if !h.announced.Load() {
			c.reviewOrphan(h, now, offers)
		}
	}
	sendOffers(offers)
}
