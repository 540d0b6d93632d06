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
	"github.com/hotkey/hotkey/client/internal/keymap"
	"github.com/hotkey/hotkey/client/internal/limit"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
)

// Caches is where hot keys are kept.
type Caches interface {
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
	keys   *keymap.Map[Key] // changes under mu
	reads  gatherer
	// Busy signals that Review has work again.
	Busy chan struct{}

	mu       sync.Mutex
	closed   bool
	rules    *detector.Rules
	orphans  map[*Key]*orphan // the keys that are not announced, unless standalone
	local    local
	watchers watchers
}

// New returns an empty set.
func New(config Config) *Set {
	rules := config.Routes().Rules
	return &Set{
		config: config, keys: keymap.New[Key](), Busy: make(chan struct{}, 1),
		rules: rules, orphans: map[*Key]*orphan{}, local: newLocal(config.App, rules),
	}
}

// Find returns the hot key with that ring.Hash, or nil. It takes no lock.
func (s *Set) Find(hash uint64, key string) *Key { return s.keys.Find(hash, key) }

// Get is Find for a caller that has no hash.
func (s *Set) Get(key string) *Key { return s.keys.Get(key) }

// All yields the hot keys. It takes no lock.
func (s *Set) All() iter.Seq[*Key] { return s.keys.All() }

// Buckets yields the keys that have a limit. It takes no lock.
func (s *Set) Buckets(yield func(string, *limit.Bucket) bool) {
	for k := range s.keys.All() {
		if b := k.Bucket(); b != nil && !yield(k.name, b) {
			return
		}
	}
}

// Claim takes a node's word that keys are hot. rates, unless empty, has the fleet's reads of each.
func (s *Set) Claim(link *fleet.Link, keys []string, rates []float32, pinned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, key := range keys {
		k := s.keys.Get(key)
		if k == nil {
			k = s.newKey(strings.Clone(key), announced)
			rate := k.thresholdRate()
			if len(rates) == len(keys) {
				rate = float64(rates[i])
			} else if pinned {
				rate = 0
			}
			s.heat(k, rate)
		}
		if !slices.Contains(k.claims, link) {
			k.claims = append(k.claims, link)
		}
		k.state, k.pinned = announced, pinned
		delete(s.orphans, k)
	}
}

// Unclaim takes a node's word that keys have cooled.
func (s *Set) Unclaim(link *fleet.Link, keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		if k := s.keys.Get(key); k != nil {
			if k.claims = slices.DeleteFunc(k.claims, func(claim *fleet.Link) bool { return claim == link }); len(k.claims) == 0 {
				s.cool(k)
			}
		}
	}
}

// ApplyRules brings every key into line with the rules of the present routes,
// and reports whether those are new.
func (s *Set) ApplyRules() (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	routes := s.config.Routes()
	if s.rules == routes.Rules {
		return false
	}
	s.rules = routes.Rules
	for k := range s.keys.All() {
		before, wasCacheable := k.rule, k.cacheable()
		k.rule = s.rules.Match(k.name)
		k.applyLimit(routes.Pace.Clients, s.config.Clock.Now())
		if wasCacheable && !k.cacheable() {
			s.config.Caches.Expel(k.name)
		} else if !wasCacheable {
			s.admit(k)
			s.fill(k)
		}
		if before.Mode != k.rule.Mode {
			s.watchers.emit(k.event())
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
		s.mu.Lock()
		keys := slices.DeleteFunc(s.hottestFirst(prefix), func(k *Key) bool { return !k.fillable() })
		s.mu.Unlock()
		for _, k := range keys {
			if !yield(k.name, k.fleetRate) { // neither changes
				return
			}
		}
	}
}

func (s *Set) hottestFirst(prefix string) []*Key {
	keys := slices.DeleteFunc(slices.Collect(s.keys.All()), func(k *Key) bool { return !strings.HasPrefix(k.name, prefix) })
	slices.SortFunc(keys, func(a, b *Key) int { return cmp.Compare(b.fleetRate, a.fleetRate) })
	return keys
}

// Close cools every key, and lets none turn hot again.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for k := range s.keys.All() {
		s.cool(k)
	}
}

func (s *Set) newKey(name string, why state) *Key {
	k := &Key{name: name, state: why, rule: s.rules.Match(name)}
	k.claims = k.oneClaim[:0]
	k.lastRead.Store(int64(neverRead))
	return k
}

// heat adds a key that the fleet reads that many times a second.
func (s *Set) heat(k *Key, reads float64) {
	if s.closed {
		return
	}
	clients := s.config.Routes().Pace.Clients
	// A newcomer must not rank below keys that nobody reads any more.
	k.SetRate(max(reads, k.thresholdRate()) / float64(clients))
	k.applyLimit(clients, s.config.Clock.Now())
	// In this order, a read of a hot key finds it admitted, and a fill finds it hot.
	s.admit(k)
	s.keys.Set(k.name, k)
	k.fleetRate = reads
	s.fill(k)
	s.watchers.emit(k.event())
	signal.Send(s.Busy)
}

func (s *Set) admit(k *Key) {
	if k.cacheable() {
		s.config.Caches.Admit(k.name, &k.Meter)
	}
}

func (s *Set) fill(k *Key) {
	if k.fillable() {
		s.config.Caches.Fill(k.name, k.fleetRate)
	}
}

func (s *Set) cool(k *Key) {
	if k.cacheable() {
		s.config.Caches.Expel(k.name)
	}
	k.state = cooled
	s.keys.Delete(k.name)
	delete(s.orphans, k)
	s.reads.linger(k)
	s.watchers.emit(Event{Key: k.name})
}
