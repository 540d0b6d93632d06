package directory

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/leak"
	"github.com/hotkey/hotkey/internal/testkit/race"
	"github.com/hotkey/hotkey/node/internal/fair"
	"github.com/hotkey/hotkey/ring"
)

var everything = func() (all Partitions) {
	for partition := range ring.Partitions {
		all.Add(partition)
	}
	return all
}()

func grant(d *Directory[int], link int, hash, since uint64) bool {
	return len(d.Grant(link, []uint64{hash}, []uint64{since}, &everything)) == 0
}

func told(d *Directory[int], hash, count uint64) (links []int) {
	d.Invalidate(hash, count, func(link int) { links = append(links, link) })
	return links
}

func TestAHoldIsRefusedIfItsKeyWasInvalidatedSince(t *testing.T) {
	d := New[int]("shop", fair.NewPool(MaxHolds))
	const key, other = 1 << 32, 2 << 32
	require.Empty(t, told(d, key, 1))
	require.False(t, grant(d, 1, key, 0))
	require.True(t, grant(d, 1, key, 1))
	require.Equal(t, []int{1}, told(d, key, 2))
	require.False(t, grant(d, 2, key, 1))
	require.True(t, grant(d, 2, other, 1))
	require.Equal(t, []int{1}, told(d, key, 3), "a push does not end a hold")
}

func TestKeysThatShareASlotAreReleasedOneByOne(t *testing.T) {
	d := New[int]("shop", fair.NewPool(MaxHolds))
	const key, twin = 7<<32 | 1, 7<<32 | 2
	require.True(t, grant(d, 1, key, 0))
	require.True(t, grant(d, 1, twin, 0))
	d.Release(1, twin)
	require.Equal(t, []int{1}, told(d, key, 1))
	d.Release(1, key)
	d.Release(1, key)
	require.Empty(t, told(d, key, 2))
}

func TestALinkThatDoesNotFitIsToldOfEveryKeyAndLeavesRoomForOtherApps(t *testing.T) {
	pool := fair.NewPool(100 * step)
	greedy, modest := New[int]("greedy", pool), New[int]("modest", pool)
	for key := range uint64(50 * step) {
		require.True(t, grant(greedy, 1, key<<32, 0))
	}
	require.True(t, grant(greedy, 2, 0, 0))
	require.True(t, grant(modest, 1, 0, 0))
	require.Equal(t, []bool{false, true, false}, []bool{greedy.Wide(1), greedy.Wide(2), modest.Wide(1)})
	require.Equal(t, []int{2}, told(greedy, 1<<60, 1))

	for key := range uint64(50*step - 1) {
		greedy.Release(1, key<<32)
	}
	used, _ := pool.Used()
	require.LessOrEqual(t, used, 3*step)
	greedy.Forget(1)
	greedy.Forget(2)
	modest.Forget(1)
	used, _ = pool.Used()
	require.Zero(t, used)
	require.Empty(t, told(greedy, 0, 2))
}

// statedBytes is what the manual says that a hold takes at most.
const statedBytes = 32

func TestTablesFitTheStatedSizeAllTheWayAsTheyGrow(t *testing.T) {
	const clients = 100
	pool, random := fair.NewPool(MaxHolds), rand.NewPCG(1, 2)
	d := New[int]("shop", pool)
	grant(d, clients, 0, 0) // which makes the buckets
	before := leak.LiveHeap()
	for range 40 {
		for i := range clients * step {
			grant(d, i%clients, random.Uint64(), 0)
		}
		holds, _ := pool.Used()
		require.LessOrEqual(t, leak.LiveHeap()-before, statedBytes*holds, "with %d holds each", d.Holds(0))
	}
}

// Each client's keys are its own, which is the most that a directory can be asked to hold.
func TestAThousandClientsOfTenThousandKeysFitTheStatedSize(t *testing.T) {
	const keys = 10_000
	clients, turnedOver := 1000, 20
	if race.Enabled {
		clients, turnedOver = 50, 5
	}
	d, before := New[int]("shop", fair.NewPool(MaxHolds)), leak.LiveHeap()
	for link := range clients {
		newest, oldest := rand.NewPCG(uint64(link), 0), rand.NewPCG(uint64(link), 0)
		for range keys {
			grant(d, link, newest.Uint64(), 0)
		}
		for i := 0; link < turnedOver && i < 10*keys; i++ {
			d.Release(link, oldest.Uint64())
			grant(d, link, newest.Uint64(), 0)
		}
	}
	bytes := leak.LiveHeap() - before
	require.InDelta(t, keys, d.Holds(0), 2)
	require.LessOrEqual(t, bytes, statedBytes*clients*keys)

	strangers, random := 0, rand.NewPCG(0, 1)
	for range 1000 {
		strangers += len(told(d, random.Uint64(), 0))
	}
	require.Less(t, strangers, 1000*clients/10_000)
	t.Logf("%d holds take %d MiB, %.1f bytes each; 1,000 writes of other keys reached %d clients", clients*keys, bytes>>20, float64(bytes)/float64(clients*keys), strangers)
}
