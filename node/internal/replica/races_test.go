package replica_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// These are orders of events that a random schedule seldom draws.

// hear has a node hear all that a peer has told so far.
func (m *machine) hear(peer *machine) {
	for m.follow(peer) {
		continue
	}
}

// reserve runs a write until it has its ballot, and returns its requests to store, in the order of the voters.
func (m *machine) reserve() (stores []func()) {
	m.beginWrite()
	for range 4 { // the requests and answers of its read, and of its reservation
		for range len(m.packets) {
			m.deliver(0)
		}
	}
	stores, m.packets = m.packets, nil
	require.Len(m.t, stores, len(m.replica.Epoch().GetVoters()))
	return stores
}

func TestAReservationOutlivesARestart(t *testing.T) {
	w, a, b, c := script(t, 3)
	w.packets = append(a.reserve(), a.reserve()...)
	restart(b)
	restart(c)
	w.requireWhole()
}

func TestAHighBallotThatFailedLosesToALaterEpoch(t *testing.T) {
	w, a, b, c := script(t, 3)
	a.stop()
	for range 5 {
		b.reserve()
	}
	b.reserve()[c.index]()
	w.packets = nil
	c.stop()
	w.startAll(a, w.machines[3], w.machines[4])
	b.stop()
	require.NoError(t, a.pin())
	w.startAll(b, c)
	w.requireWhole()
}

func TestOfTwoRoundsOnlyTheHigherElects(t *testing.T) {
	w, a, b, c := script(t, 3)
	a.forget(c)
	c.forget(a)
	b.hear(a)
	a.hear(b) // a accepts its choice
	b.hear(c)
	c.hear(b) // and so does c, in a higher round
	b.hear(a)
	require.Len(t, b.replica.Epoch().GetVoters(), 3, "b has promised not to accept a's choice")
	a.hear(c)
	w.requireWhole()
}

func TestANodeThatKnowsNobodyIsNoQuorum(t *testing.T) {
	w := newWorld(t, 1)
	t.Cleanup(w.end)
	w.upgrade(2)
	a, b, c := w.machines[0], w.machines[1], w.machines[2]
	a.hear(b)
	b.hear(a)
	require.NotNil(t, b.disk.GetElection().GetNext())
	c.start()
	c.hear(b)
	require.Nil(t, c.replica.Epoch(), "only b has accepted it")
	w.requireWhole()
}
