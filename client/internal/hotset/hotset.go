// Package hotset knows which keys are hot on one client, and why. Being hot
// decides what is filled, limited and kept longest. It has no part in freshness.
//
// The package is passive: it takes the nodes' words, reads and ticks.
package hotset

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/client/internal/limit"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/ring"
)

// Caches is where hot keys are kept.
type Caches interface {
	// Covers reports whether any cache may keep a key.
	Covers(key string) bool
	// Admit lets a key be kept, and Expel undoes that.
	Admit(key string, meter *tally.Meter)
	Expel(key string)
	// Fill loads a key that the fleet reads that many times a second.
	Fill(key string, reads float64)
}

// Config configures a Set.
type Config struct {
	App        string
	Standalone bool
	Clock      clock.Clock
	Routes     func() *fleet.Routes
	Caches     Caches
}

// Set is safe for concurrent use. Its lock comes before those of the caches.
type Set struct {
	config Config
	keys   index // changes under mu
	reads  gatherer
	// Busy signals that Review has work again.
	Busy chan struct{}

	mu       sync.Mutex
	closed   bool
	slab     slab
	rules    *detector.Rules
	orphans  map[*Key]*orphan // the keys that are not announced, unless standalone
	local    local
	watchers watchers
}

// New returns an empty set.
func New(config Config) *Set {
	rules := config.Routes().Rules
	s := &Set{config: config, Busy: make(chan struct{}, 1), rules: rules, orphans: map[*Key]*orphan{}, local: newLocal(config.App, rules)}
	s.keys.resize(0)
	return s
}

// Find returns the hot key with that ring.Hash, or nil. It takes no lock.
func (s *Set) Find(hash uint64, key string) *Key { return s.keys.find(hash, key) }

// Get is Find for a caller that has no hash.
func (s *Set) Get(key string) *Key { return s.Find(ring.Hash(key), key) }

// All yields the hot keys. It takes no lock.
func (s *Set) All() iter.Seq[*Key] { return s.keys.all() }

// ApplyRules brings every key into line with the rules of the present routes,
// and reports whether those are new.
func (s *Set) ApplyRules() (fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	routes := s.config.Routes()
	if s.rules == routes.Rules {
		return false
	}
	s.rules = routes.Rules
	for k := range s.keys.all() {
		before, wasCacheable := k.rule, k.cacheable()
		k.edit().rule = s.rules.Match(k.name)
		s.applyLimit(k)
		if wasCacheable && !k.cacheable() {
			s.config.Caches.Expel(k.name)
		} else if !wasCacheable {
			s.admit(k)
			s.fill(k)
		}
		if before.Mode != k.rule.Mode {
			s.emit(k, changed)
		}
	}
	return true
}

// Readmit offers a new cache the hot keys with its prefix.
func (s *Set) Readmit(prefix string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.hottestFirst(prefix) { // the first fills begin at once
		s.admit(k)
		s.fill(k)
	}
}

// ToFill yields the keys with a prefix that are to be filled, hottest first, with the fleet's reads a second.
func (s *Set) ToFill(prefix string) iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		var names []string
		var rates []float64
		s.mu.Lock()
		for _, k := range s.hottestFirst(prefix) {
			if k.fillable() {
				names, rates = append(names, k.name), append(rates, float64(k.fleetRate))
			}
		}
		s.mu.Unlock()
		for i, name := range names {
			if !yield(name, rates[i]) {
				return
			}
		}
	}
}

func (s *Set) hottestFirst(prefix string) []*Key {
	keys := slices.DeleteFunc(slices.Collect(s.keys.all()), func(k *Key) bool { return !strings.HasPrefix(k.name, prefix) })
	slices.SortFunc(keys, func(a, b *Key) int { return cmp.Compare(b.fleetRate, a.fleetRate) })
	return keys
}

// Close cools every key, and lets none turn hot again.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for k := range s.keys.all() {
		s.cool(k.hash(), k)
	}
}

// heat adds a key that is not there.
func (s *Set) heat(hash uint64, name string, why *standing) {
	if s.closed {
		return
	}
	k := s.slab.newKey(name)
	k.standing = why
	s.applyLimit(k)
	// In this order, a read of a hot key finds it admitted, and a fill finds it hot.
	s.admit(k)
	s.keys.add(hash, k)
	s.fill(k)
	s.emit(k, heated)
	if k.state != announced {
		signal.Send(s.Busy)
	}
}

func (s *Set) applyLimit(k *Key) {
	wanted, old := k.rule.Limit, k.Bucket()
	switch {
	case wanted.Count == 0 || k.rule.Mode != detector.ModeCache:
		if old != nil {
			k.use.Load().bucket.Store(nil)
		}
	case old == nil || old.Limit() != wanted:
		s.useOf(k).bucket.Store(limit.NewBucket(wanted, s.config.Routes().Pace.Clients, s.config.Clock.Now()))
	}
}

func (s *Set) admit(k *Key) {
	if k.cacheable() && s.config.Caches.Covers(k.name) {
		meter := s.Meter(k)
		if meter.Rate() == 0 { // a newcomer must not rank below keys that nobody reads any more
			meter.SetRate(float64(max(k.fleetRate, thresholdRate(k.rule))) / float64(s.config.Routes().Pace.Clients))
		}
		s.config.Caches.Admit(k.name, meter)
	}
}

func (s *Set) fill(k *Key) {
	if k.fillable() {
		s.config.Caches.Fill(k.name, float64(k.fleetRate))
	}
}

func (s *Set) cool(hash uint64, k *Key) {
	if k.cacheable() {
		s.config.Caches.Expel(k.name)
	}
	s.keys.remove(hash, k)
	if k.state != announced {
		delete(s.orphans, k)
	}
	s.emit(k, left)
	k.standing = nil
}
