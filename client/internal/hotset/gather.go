package hotset

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/limit"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/signal"
)

// use is what this client does with a hot key. A key has none until it is read,
// cached or limited here, so that the others take little memory and no periodic work.
type use struct {
	tally.Meter
	key      *Key
	bucket   atomic.Pointer[limit.Bucket] // if its rule has a limit
	lastRead atomic.Int64
	// lingered says that the key had cooled by the last sweep. A read may have counted on it until then.
	lingered bool
}

// gatherer collects the reads that hot keys count for themselves.
type gatherer struct {
	taking sync.Mutex
	taken  time.Duration

	mu   sync.Mutex
	uses []*use // what is in it never changes, so it can be walked without the lock
}

// Meter returns what counts a key's reads.
func (s *Set) Meter(k *Key) *tally.Meter { return &s.useOf(k).Meter }

func (s *Set) useOf(k *Key) *use {
	if u := k.use.Load(); u != nil {
		return u
	}
	return s.beginUse(k)
}

func (s *Set) beginUse(k *Key) *use {
	g := &s.reads
	g.mu.Lock()
	defer g.mu.Unlock()
	if k.use.Load() == nil {
		u := &use{key: k}
		u.lastRead.Store(int64(neverRead))
		k.use.Store(u)
		g.uses = append(g.uses, u)
		signal.Send(s.Busy)
	}
	return k.use.Load()
}

func (g *gatherer) all() []*use {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.uses
}

// sweep forgets the keys that had cooled by the sweep before. It needs the set's lock.
func (g *gatherer) sweep() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.uses = slices.DeleteFunc(append([]*use(nil), g.uses...), func(u *use) (gone bool) {
		if gone, u.lingered = u.lingered, u.key.cooled(); gone {
			u.key.use.Store(nil) // a neighbour in its slab may stay for long
		}
		return gone
	})
}

// Buckets yields the keys that have a limit.
func (s *Set) Buckets(yield func(string, *limit.Bucket) bool) {
	for _, u := range s.reads.all() {
		if b := u.bucket.Load(); b != nil && s.Get(u.key.name) == u.key && !yield(u.key.name, b) {
			return
		}
	}
}

// Gather returns the reads and the other use of hot keys since it was last called. It walks them
// without the lock that the nodes' messages need.
func (s *Set) Gather() (report []detector.Access, usage []detector.Usage) {
	g := &s.reads
	g.taking.Lock()
	defer g.taking.Unlock()
	now := s.config.Clock.Now()
	decay := tally.Decay(now - g.taken)
	g.taken = now
	for _, u := range g.all() {
		reads, other := u.Take(decay)
		if reads > 0 {
			u.lastRead.Store(int64(now))
			report = append(report, detector.Access{Key: u.key.name, Count: tally.Clamp(reads)})
		}
		if bucket := u.bucket.Load(); bucket != nil {
			other.Admitted, other.Refused = bucket.Verdicts()
		}
		if other != (detector.Usage{}) {
			other.Key = u.key.name
			usage = append(usage, other)
		}
	}
	return report, usage
}
