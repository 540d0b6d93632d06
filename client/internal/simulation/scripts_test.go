package simulation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// scene is a schedule that chance does not reach: three nodes, and a client that
// keeps reading a key which it holds.
type scene struct {
	*world
	reader *client
	key    string
	// The key's owner, and the other two nodes.
	owner, second, third *node
}

func newScene(t *testing.T, seed int) scene {
	s := scene{world: newWorld(seed), key: keys[0]}
	s.speeds = []float64{1.05} // the worst case: nodes run fast, and the client slow
	for range 3 {
		s.addSite(2)
	}
	s.speeds = []float64{0.95}
	s.run(2 * time.Second)
	s.reader = s.addClient(true, len(keys))
	s.reader.every(150*ms, 250*ms, func() { s.reader.get(s.key) })
	s.run(12 * time.Second)
	s.owner = s.running(s.sites[0].node.view.Owner(s.key))
	for _, site := range s.sites {
		if site.node != s.owner {
			s.second, s.third = site.node, s.second
		}
	}
	require.Positive(t, s.ledger.hits)
	return s
}

// script runs a scene a few times, since delays differ by seed.
func script(t *testing.T, play func(scene)) {
	for seed := range 30 {
		s := newScene(t, seed)
		play(s)
		s.run(12 * time.Second)
		require.Empty(t, s.ledger.stale)
	}
}

// lose breaks the reader's link to a node, and keeps it from making another.
func (s scene) lose(n *node) (heal func()) {
	s.reader.linkTo(n.id).reset(true)
	return s.cut(between(s.reader.host, n.host)...)
}

// writePastTheOwner has the two other nodes confirm a write.
func (s scene) writePastTheOwner() {
	s.second.step(func() { s.second.write(s.key, []string{s.second.id, s.third.id}) })
}

func TestAClientThatLosesTwoNodesLosesItsLease(t *testing.T) {
	script(t, func(s scene) {
		s.lose(s.second)
		s.lose(s.third)
		s.writePastTheOwner()
		s.run(time.Second)
		require.Zero(t, s.ledger.unconfirmed)
	})
}

func TestAClientThatHearsOnlyTheOwnerHasNoProof(t *testing.T) {
	script(t, func(s scene) {
		// So slow that it is as good as cut, but never silent.
		for _, n := range []*node{s.second, s.third} {
			s.reader.every(time.Second, time.Second, func() { s.reader.linkTo(n.id).heard = s.reader.Now() })
			s.cut(route{n.host, s.reader.host})
		}
		s.writePastTheOwner()
		s.run(2 * time.Second)
		require.Zero(t, s.ledger.unconfirmed)
	})
}

func TestANodeThatNamesAnotherOwnerVouchesForNothing(t *testing.T) {
	script(t, func(s scene) {
		s.second.suspects[s.owner.host]++
		s.third.suspects[s.owner.host]++
		s.run(2 * time.Second)
		s.writePastTheOwner()
		s.run(time.Second)
		require.Zero(t, s.ledger.unconfirmed)
	})
}

// slipPast has a write confirmed by one node that the reader has lost, and after
// some time by another, which it has lost only since the first came back.
func (s scene) slipPast(after time.Duration) {
	heal := s.lose(s.second)
	late := route{s.second.host, s.third.host}
	s.lags[late] = after
	s.writePastTheOwner()
	s.lags[late] = 0
	heal()
	s.run(after - 100*ms)
	s.lose(s.third)
	s.run(time.Second)
}

func TestANodeStaysExcusedForAsLongAsAWriteMayTake(t *testing.T) {
	script(t, func(s scene) {
		s.slipPast(2700 * ms)
		require.Zero(t, s.ledger.unconfirmed)
	})
}

func TestAWriteThatTookLongerIsNotConfirmed(t *testing.T) {
	script(t, func(s scene) { s.slipPast(7 * time.Second) })
}

func TestANodeThatOnlyOneOtherKnowsOfConfirmsNothing(t *testing.T) {
	script(t, func(s scene) {
		s.lose(s.second)
		s.cut(between(s.second.host, s.owner.host, s.third.host)...)
		s.cut(between("D", s.owner.host, s.third.host, s.reader.host)...)
		newcomer := s.addSite(100).node
		s.run(3 * time.Second)
		s.second.step(func() { s.second.write(s.key, []string{s.second.id, newcomer.id}) })
	})
}

// stammer has the reader answer two writes late, and runs until the owner has offered it a short lease.
func (s scene) stammer(beforeTheOffer func()) {
	for i := range 2 {
		s.run(time.Second)
		s.reader.pause(700 * ms)
		s.owner.step(func() { s.owner.write("b:*", []string{s.owner.id, s.second.id}) })
		if s.run(690 * ms); i == 1 {
			beforeTheOffer()
		}
	}
	s.run(100 * ms)
}

// writeAndWatch has the owner confirm a write, and the reader read all the while.
func (s scene) writeAndWatch() {
	s.reader.every(ms/10, ms/10, func() {
		if result, _, _ := s.reader.store.Hit(s.key); result != nil {
			s.ledger.read(s.reader, s.key, s.now, result.Value)
		}
	})
	s.owner.step(func() { s.owner.write(s.key, []string{s.owner.id, s.second.id}) })
	s.run(900 * ms)
	s.reader.dead = true
}

func TestAShortLeaseCountsOnlyOnceItIsAcknowledged(t *testing.T) {
	script(t, func(s scene) {
		toReader := route{s.owner.host, s.reader.host}
		s.stammer(func() { s.lags[toReader] = 800 * ms })
		s.lags[toReader] = 0
		s.run(100 * ms)
		s.writeAndWatch()
	})
}

func TestAClientOnAShortLeaseKeepsItsValuesThroughAPause(t *testing.T) {
	script(t, func(s scene) {
		s.stammer(func() {})
		s.maxDelay = ms
		s.run(time.Second)
		before := s.reader.loads
		s.reader.pause(500 * ms)
		s.run(time.Second) // its reads fall due as it wakes, before any pong can come
		require.Equal(t, before, s.reader.loads)
	})
}

func TestAWriterOutwaitsAShortLease(t *testing.T) {
	script(t, func(s scene) {
		s.stammer(func() {})
		s.run(time.Second)
		require.Positive(t, s.ledger.shortTerms)
		// A value that is as new as can be.
		s.reader.loadTime = 0
		s.reader.step(func() {
			s.reader.core.Discard([]string{s.key}, nil)
			s.reader.get(s.key)
			s.reader.get(s.key)
		})
		s.run(20 * ms)
		s.lags[route{s.owner.host, s.reader.host}] = 800 * ms
		s.writeAndWatch()
		require.Zero(t, s.ledger.unconfirmed)
	})
}
