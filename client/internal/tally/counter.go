package tally

import (
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"
)

// Counter counts the reads of one hot key. It is a single word until two cores
// meet on it, and then spreads over a cache line for each.
type Counter struct {
	alone  atomic.Uint64
	spread atomic.Pointer[xsync.Counter]
	taken  uint64
}

// Inc counts one read.
func (c *Counter) Inc() {
	if spread := c.spread.Load(); spread != nil {
		spread.Inc()
	} else if n := c.alone.Load(); !c.alone.CompareAndSwap(n, n+1) {
		c.spread.CompareAndSwap(nil, xsync.NewCounter())
		c.alone.Add(1)
	}
}

// Take returns the reads since the last Take. Only one may run at a time.
func (c *Counter) Take() uint64 {
	total := c.alone.Load()
	if spread := c.spread.Load(); spread != nil {
		total += uint64(spread.Value())
	}
	reads := total - c.taken
	c.taken = total
	return reads
}
