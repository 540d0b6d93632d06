package hotset

import (
	"slices"
	"sync"
	"time"

	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
)

// gatherer collects the reads that hot keys count for themselves.
type gatherer struct {
	taking sync.Mutex
	taken  time.Duration

	mu sync.Mutex
	// The keys that cooled since the last review, and the one before: a read may still be counting on them.
	cooled [2][]*Key
}

func (g *gatherer) linger(k *Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cooled[0] = append(g.cooled[0], k)
}

// age forgets the keys that cooled two reviews ago, and returns how many are left.
func (g *gatherer) age() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cooled = [2][]*Key{nil, g.cooled[0]}
	return len(g.cooled[1])
}

func (g *gatherer) lingering() []*Key {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Concat(g.cooled[:]...)
}

// Gather returns the reads and the other use of hot keys since it was last called. It walks the set
// without the lock that the nodes' messages need.
func (s *Set) Gather() (report []detector.Access, usage []detector.Usage) {
	g := &s.reads
	g.taking.Lock()
	defer g.taking.Unlock()
	now := s.config.Clock.Now()
	decay := tally.Decay(now - g.taken)
	g.taken = now
	take := func(k *Key) {
		reads, use := k.Take(decay)
		if reads > 0 {
			k.lastRead.Store(int64(now))
			report = append(report, detector.Access{Key: k.name, Count: tally.Clamp(reads)})
		}
		if bucket := k.Bucket(); bucket != nil {
			use.Admitted, use.Refused = bucket.Verdicts()
		}
		if use != (detector.Usage{}) {
			use.Key = k.name
			usage = append(usage, use)
		}
	}
	for k := range s.keys.All() {
		take(k)
	}
	for _, k := range g.lingering() {
		take(k)
	}
	return report, usage
}
