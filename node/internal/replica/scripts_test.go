package replica_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// script returns a settled cluster of that many nodes, with one pin.
func script(t *testing.T, nodes int) (w *world, a, b, c *machine) {
	w = newWorld(t, 1)
	t.Cleanup(w.end)
	w.found(nodes)
	w.requireWhole()
	return w, w.machines[0], w.machines[1], w.machines[2]
}

func (w *world) startAll(machines ...*machine) {
	for _, m := range machines {
		m.start()
	}
	w.settle()
}

func stopAll(machines ...*machine) {
	for _, m := range machines {
		m.stop()
	}
}

func TestStopsDoNotShrinkTheMajority(t *testing.T) {
	w, a, b, c := script(t, 3)
	stopAll(a, b)
	w.settle()
	require.ErrorContains(t, c.pin(), "needs 2 of the roster's 3 nodes")
	c.stop()
	w.startAll(a, b)
	require.NoError(t, a.pin())
	c.start()
	w.requireWhole()
}

func TestAnEmptyNodeHasNoVoteUntilItHasCaughtUp(t *testing.T) {
	w, a, b, c := script(t, 3)
	c.stop()
	require.NoError(t, a.pin())
	a.stop()
	b.loseDisk()
	w.startAll(b, c)
	require.False(t, b.replica.Votes())
	require.Error(t, c.pin())
	a.start()
	w.requireWhole()
}

func TestForgettingANodeDoesNotLetAStaleOneDecide(t *testing.T) {
	w, a, b, c := script(t, 3)
	c.stop()
	require.NoError(t, a.pin())
	a.stop()
	b.loseDisk()
	w.startAll(c, w.machines[3], w.machines[4])
	c.forget(b)
	c.replica.Recover()
	w.settle()
	require.Error(t, c.pin())
	a.start()
	w.requireWhole()
}

func TestOneOfTwoNodesCanGo(t *testing.T) {
	w, a, b, _ := script(t, 2)
	b.loseDisk()
	b.start()
	w.requireWhole()
	b.stop()
	a.forget(b)
	w.requireWhole()
	b.start() // it was forgotten by mistake
	w.requireWhole()
}

func TestANodeThatSleptWhileOthersWereAddedWaitsForThem(t *testing.T) {
	w, a, b, c := script(t, 3)
	d, e := w.machines[3], w.machines[4]
	c.stop()
	w.startAll(d, e)
	require.NoError(t, d.pin())
	stopAll(d, e)
	a.loseDisk()
	b.loseDisk()
	w.startAll(a, b, c)
	require.Len(t, c.replica.Lost(), 2)
	require.Error(t, c.pin())
	w.startAll(d, e)
	w.requireWhole()
}

func TestRecoveryWaitsForEveryDiskThatIsLeft(t *testing.T) {
	w, a, b, c := script(t, 5)
	d, e := w.machines[3], w.machines[4]
	a.stop()
	require.NoError(t, b.pin())
	b.stop()
	a.start()
	for _, gone := range []*machine{c, d, e} {
		gone.loseDisk()
		a.forget(gone)
	}
	a.replica.Recover()
	w.settle()
	require.Error(t, a.pin())
	b.start()
	w.requireWhole()
}

func TestTheOlderOfTwoClustersPrevails(t *testing.T) {
	for name, begin := range map[string]func(*world, int){"new": (*world).found, "format 1": (*world).upgrade} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			t.Cleanup(w.end)
			a, b, c := w.machines[0], w.machines[1], w.machines[2]
			begin(w, 3)
			if w.settle(); len(w.acknowledged) == 0 {
				require.NoError(t, a.pin())
			}
			w.settle()
			first := w.acknowledged
			stopAll(b, c)
			a.loseDisk()
			a.expect, w.epochs, w.acknowledged = 1, nil, nil
			a.start()
			for range 30 { // for a higher ballot than the first cluster's
				require.NoError(t, a.pin())
			}
			w.acknowledged = first
			w.startAll(b, c)
			w.requireWhole()
		})
	}
}

func TestAFullDiskHasNoVoteUntilItHasRoom(t *testing.T) {
	w, a, b, c := script(t, 3)
	a.full = true
	require.NoError(t, a.pin())
	b.full = true
	require.ErrorContains(t, c.pin(), errFull.Error())
	freeDisks(a)
	w.requireWhole()
}
