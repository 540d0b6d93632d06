// Package store is one cache's local memory: its values, its loads in flight and
// their holds. It is the one place that says whether a value may be served.
//
// The package is passive. It says which loads to run, and is told their results.
package store

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/hold"
	"github.com/hotkey/hotkey/client/internal/keymap"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/s3fifo"
)

// dropsAtOnce bounds how long a large invalidation keeps the lock.
const dropsAtOnce = 1000

// Config configures a Store.
type Config struct {
	Clock clock.Clock
	Holds *hold.Table
	// KeepsCold says whether to keep a key that is not hot. Nil keeps none.
	KeepsCold func(key string) bool

	TTL, NotFoundTTL, ServeStale time.Duration
	MaxEntries                   int
	MaxBytes                     int64
	// MaxUnattended caps the loads of hot keys that go on after their readers have left.
	MaxUnattended int
	// OnCramped hears that MaxBytes leaves room for under a hundredth of MaxEntries.
	OnCramped func()
}

// Store is safe for concurrent use. Its lock comes before the hold table's.
type Store[V any] struct {
	config Config
	// OnRefresh hears of a value that should be loaded again. Set it before the first read.
	OnRefresh func(Job[V])
	// entries has the hot keys, and the cold ones that are kept or being loaded to
	// be kept. It changes under mu.
	entries *keymap.Map[entry[V]]
	figures figures

	mu                   sync.Mutex
	closed               bool
	loading              map[string]*keyLoads[V]
	spare                []*keyLoads[V] // that have emptied
	inFlight, unattended int
	cold                 s3fifo.Policy[*entry[V]] // the cold entries that have a value
	hot                  map[*entry[V]]struct{}   // and the hot ones
	bytes                int64
}

// entry is the place of one key that may be cached.
type entry[V any] struct {
	// served is value once its hold has been granted. Reads take no lock for it.
	served atomic.Pointer[value[V]]
	meter  atomic.Pointer[tally.Meter] // nil unless the key is hot
	hash   uint64
	unsent tally.Unsent           // while it is cold
	place  s3fifo.Item[*entry[V]] // among the cold keys

	store *Store[V]
	key   string
	// The store's lock guards the rest.
	value *value[V]
	loads *keyLoads[V] // nil unless it has some
	// hold is the latest. A hot key keeps it from load to load.
	hold    *hold.Hold
	urgedAt time.Duration // when a reader first waited for that hold
}

type figures struct {
	coldHits            tally.Counter
	hotHits, loadErrors atomic.Uint64
	cached, bytes       atomic.Int64
}

// Figures describes a store. Hits of hot keys count once their meters have been taken.
type Figures struct {
	Hits, LoadErrors uint64
	Cached           int
	Bytes            int64
}

// New returns an empty store.
func New[V any](config Config) *Store[V] {
	return &Store[V]{config: config, entries: keymap.New[entry[V]](), loading: map[string]*keyLoads[V]{}, hot: map[*entry[V]]struct{}{}}
}

// Figures takes no lock.
func (s *Store[V]) Figures() Figures {
	f := &s.figures
	return Figures{f.coldHits.Total() + f.hotHits.Load(), f.loadErrors.Load(), int(f.cached.Load()), f.bytes.Load()}
}

// Admit marks a key as hot, so that it is kept, and outranks those that are not.
func (s *Store[V]) Admit(key string, meter *tally.Meter) {
	meter.HitTotal.Store(&s.figures.hotHits)
	s.Rank(key, meter)
}

// Rank is Admit for a store whose owner counts its hits.
func (s *Store[V]) Rank(key string, meter *tally.Meter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	e := s.entries.Get(key)
	if e == nil {
		e = s.newEntry(key)
	}
	s.setMeter(e, meter)
}

// Expel undoes Admit. The value stays if cold keys are kept.
func (s *Store[V]) Expel(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries.Get(key); e != nil {
		if s.setMeter(e, nil); s.keepsCold(key) {
			s.tidy(e)
		} else {
			s.drop(key)
		}
	}
}

// Discard drops values, and the loads in flight. Those loads' readers still get
// the results, because they began before this: a key that is always being written
// starves nobody.
func (s *Store[V]) Discard(keys, prefixes []string) {
	s.dropAll(keys)
	if len(prefixes) > 0 {
		s.dropWhere(func(key string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		})
	}
}

// Review drops the cold keys that KeepsCold has come to refuse.
func (s *Store[V]) Review() {
	if s.config.KeepsCold != nil {
		s.dropWhere(func(key string) bool {
			e := s.entries.Get(key)
			return e != nil && e.meter.Load() == nil && !s.config.KeepsCold(key)
		})
	}
}

// Close drops everything, and keeps nothing from then on.
func (s *Store[V]) Close() {
	s.mu.Lock()
	s.closed = true
	for e := range s.entries.All() {
		s.setMeter(e, nil)
	}
	s.mu.Unlock()
	s.dropWhere(func(string) bool { return true })
}

func (s *Store[V]) keepsCold(key string) bool {
	return !s.closed && s.config.KeepsCold != nil && s.config.KeepsCold(key)
}

// dropWhere looks through the values without the lock, so that misses go on. Loads
// go first: any value that is stored after that is from a load that began later.
func (s *Store[V]) dropWhere(match func(key string) bool) {
	s.mu.Lock()
	for key := range s.loading {
		if match(key) {
			s.drop(key)
		}
	}
	s.mu.Unlock()
	var keys []string
	for e := range s.entries.All() {
		if match(e.key) {
			keys = append(keys, e.key)
		}
	}
	s.dropAll(keys)
}

func (s *Store[V]) dropAll(keys []string) {
	for some := range slices.Chunk(keys, dropsAtOnce) {
		s.mu.Lock()
		for _, key := range some {
			s.drop(key)
		}
		s.mu.Unlock()
	}
}

func (s *Store[V]) drop(key string) {
	e := s.entries.Get(key)
	if loads := s.loadsOf(key, e); loads != nil {
		loads.live = nil
	}
	if e != nil {
		s.cold.Remember(&e.place) // a write says nothing against the key's worth
		s.setValue(e, nil)
		s.tidy(e)
	}
}
