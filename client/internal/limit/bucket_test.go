package limit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
)

// A share that the owner has given to others must not stay here too, or clients
// that took turns would each admit the whole limit once the owner died.
func TestAnIdleBucketGivesItsShareBack(t *testing.T) {
	const clients = 4
	b := NewBucket(detector.Limit{Count: 10, Per: time.Hour, Burst: 8}, clients, 0)
	require.Zero(t, b.measure(time.Second, clients, true), "it was never called")
	b.Take(time.Second)
	b.Grant(time.Second, 1)

	now := 2 * time.Second
	for ; now < time.Minute; now += time.Second {
		require.Positive(t, b.measure(now, clients, true), "it is still being refilled")
	}
	b.measure(time.Hour, clients, false)
	require.Equal(t, 1.0, b.share, "without an owner the last share stands")
	require.Zero(t, b.measure(2*time.Hour, clients, true))
	require.Equal(t, 1.0/clients, b.share)
}
