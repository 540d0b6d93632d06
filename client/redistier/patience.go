package redistier

import (
	"sync/atomic"
	"time"
)

// loadTime is a running mean of how long the load of one key takes, with its wait for a turn.
type loadTime struct{ mean atomic.Int64 }

// add may lose a sample to another that is added at the same moment.
func (l *loadTime) add(took time.Duration) {
	mean := l.mean.Load()
	l.mean.Store(mean + (int64(took)-mean)/8)
}

// patience says how long a read waits for Redis. Going past a slow Redis gains
// nothing if the origin is slower, as it soon is when it gets every read.
func (l *loadTime) patience(timeout time.Duration) func() time.Duration {
	return func() time.Duration {
		return max(100*time.Millisecond, timeout/5, time.Duration(l.mean.Load()))
	}
}
