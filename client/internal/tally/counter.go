package tally

import (
	"math/bits"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
)

// Counter counts the reads of one hot key. It is a single word until two cores
// meet on it, and then spreads over a cache line for each.
type Counter struct {
	alone  atomic.Uint64
	spread atomic.Pointer[[]line]
	taken  uint64
}

type line struct {
	count atomic.Uint64
	_     [120]byte // processors fetch lines in pairs
}

// maxLines bounds the memory of a key on a machine with many cores.
const maxLines = 32

// places has the line that each processor last counted on, as a pool keeps an item
// for each. A uint8 goes into an interface without an allocation.
var places = sync.Pool{New: func() any { return uint8(rand.Uint32()) }}

// Inc counts one read.
func (c *Counter) Inc() { c.Add(1) }

// Add counts any amount.
func (c *Counter) Add(amount uint64) {
	if spread := c.spread.Load(); spread != nil {
		addToOwn(*spread, amount)
	} else if met(&c.alone, amount) {
		lines := make([]line, min(maxLines, 2<<bits.Len(uint(runtime.GOMAXPROCS(0)-1))))
		c.spread.CompareAndSwap(nil, &lines)
	}
}

// addToOwn adds to this processor's line, and moves to another if it proves to be shared.
func addToOwn(lines []line, amount uint64) {
	place := places.Get()
	if met(&lines[int(place.(uint8))&(len(lines)-1)].count, amount) {
		place = uint8(rand.Uint32())
	}
	places.Put(place)
}

// met adds to a count, and reports whether another core did so at the same moment.
func met(count *atomic.Uint64, amount uint64) bool {
	before := count.Load()
	return count.Add(amount) != before+amount
}

// Total returns all reads so far.
func (c *Counter) Total() uint64 {
	total := c.alone.Load()
	if spread := c.spread.Load(); spread != nil {
		for i := range *spread {
			total += (*spread)[i].count.Load()
		}
	}
	return total
}

// Take returns the reads since the last Take. Only one may run at a time.
func (c *Counter) Take() uint64 {
	total := c.Total()
	reads := total - c.taken
	c.taken = total
	return reads
}
