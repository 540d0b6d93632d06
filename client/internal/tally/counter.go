package tally

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	_ "unsafe" // for go:linkname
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

// Inc counts one read.
func (c *Counter) Inc() { c.Add(1) }

// Add counts any amount.
func (c *Counter) Add(amount uint64) {
	if spread := c.spread.Load(); spread != nil {
		processor := procPin()
		procUnpin()
		(*spread)[processor&(len(*spread)-1)].count.Add(amount)
	} else if n := c.alone.Load(); !c.alone.CompareAndSwap(n, n+amount) {
		lines := make([]line, min(maxLines, 1<<bits.Len(uint(runtime.GOMAXPROCS(0)-1))))
		c.spread.CompareAndSwap(nil, &lines)
		c.alone.Add(amount)
	}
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

// The runtime keeps these two for outside use (go.dev/issue/67401). The portable
// way to tell processors apart, a sync.Pool, would add a quarter to a cache hit.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()
