package replica_test

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

var (
	schedules = flag.Uint64("schedules", 200, "how many schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule")
)

// Each schedule is a random sequence of stops, starts, lost and full disks, added
// and forgotten nodes and partitions, with writes and elections cut short at any step.
func TestNoScheduleLosesAWrite(t *testing.T) {
	var acknowledged, epochs, disks int
	for i := range *schedules {
		w := play(t, *firstSeed+i)
		acknowledged, epochs, disks = acknowledged+len(w.acknowledged), epochs+len(w.epochs), disks+w.disks
	}
	t.Logf("%d schedules: %d writes acknowledged, %d epochs, %d disks", *schedules, acknowledged, epochs, disks)
	if *schedules >= 100 {
		require.Greater(t, acknowledged, 5*int(*schedules), "a cluster that takes no writes loses none")
		require.Greater(t, epochs, 2*int(*schedules))
	}
}

func TestASeedReplaysAlike(t *testing.T) {
	require.Equal(t, play(t, 7).story, play(t, 7).story)
}

func play(t *testing.T, seed uint64) *world {
	w := newWorld(t, seed)
	defer w.end()
	if nodes := 1 + w.IntN(machines); w.IntN(4) == 0 {
		w.upgrade(nodes)
	} else {
		w.found(nodes)
	}
	// Each schedule draws its own mix of faults, so that some have much of what others lack.
	mix := []func(*machine){start, start, heal, freeDisks}
	for range 2 + w.IntN(8) {
		mix = append(mix, faults[w.IntN(len(faults))])
	}
	for range 80 {
		mix[w.IntN(len(mix))](w.any())
		w.run(w.IntN(1 << w.IntN(10)))
	}
	w.repair()
	w.requireWhole()
	return w
}

func (w *world) any() *machine { return w.machines[w.IntN(machines)] }

// run takes small steps. Each run has its own pace, so that some streams lag far
// behind the others, or behind calls, and a node may restart between any two steps.
func (w *world) run(steps int) {
	often := func() int { return w.IntN(1 << w.IntN(6)) }
	ticks, writes, restarts, packets := 2*often(), often()/2, often()/4, w.IntN(95)
	slow := w.Uint64() & w.Uint64()
	for range steps {
		m, peer := w.any(), w.any()
		switch {
		case w.IntN(100) < packets && len(w.packets) > 0:
			// Most packets overtake a few that are very late.
			w.deliver(len(w.packets) - 1 - w.IntN(min(len(w.packets), 1<<w.IntN(6))))
		case !m.running():
		case w.IntN(100) < restarts:
			restart(m)
		case w.IntN(100) < ticks:
			m.tick()
		case w.IntN(100) < writes && m.replica.Votes() && len(w.packets) < 30:
			m.beginWrite()
		case slow>>(m.index*machines+peer.index)&1 == 0:
			for n := 1 + w.IntN(4); n > 0 && m.follow(peer); n-- {
				continue
			}
		}
	}
}

var faults = []func(*machine){
	(*machine).stop, replaceDisk, replaceDisk, remove, forgetByMistake, fillDisk, split, cutAtRandom, calm,
}

// calm lets the nodes that reach each other finish what they began, and write.
func calm(m *machine) {
	if m.exchange(); m.running() {
		_ = m.pin()
	}
}

func restart(m *machine) {
	m.stop()
	start(m)
}

// start keeps to the assumption that new nodes found no second cluster.
func start(m *machine) {
	if m.disk != nil || m.founded() {
		m.start()
	}
}

func (w *world) founded() bool {
	return !slices.ContainsFunc(w.machines[:], func(m *machine) bool { return m.expect != never && !m.disk.GetAdmitted() })
}

func replaceDisk(m *machine) {
	if m.mayLose() {
		m.loseDisk()
		m.start()
	}
}

func remove(m *machine) {
	if operator := m.any(); operator != m && operator.running() && m.mayLose() {
		m.loseDisk()
		operator.forget(m)
	}
}

// forgetByMistake retires a node that keeps its disk, and comes back. The
// operator has declared that disk lost, so it takes the room of one for good.
func forgetByMistake(m *machine) {
	if operator := m.any(); operator != m && operator.running() && (m.mistaken == m || m.mistaken == nil) && m.mayLose() {
		m.mistaken = m
		operator.forget(m)
	}
}

// mayLose reports whether half of the voters' disks would be left without this
// one. That goes for the latest epoch, for the latest that another disk knows,
// and for any that may be next. Earlier epochs may lose all their disks.
func (m *machine) mayLose() bool {
	if m.disk == nil || !m.founded() {
		return false
	}
	var known uint64
	var left []string
	var epochs []*pb.Epoch
	for _, other := range m.machines {
		if other != m && other.disk != nil {
			if other != m.mistaken {
				left = append(left, other.disk.GetId())
			}
			known = max(known, other.disk.GetElection().GetEpoch().GetNumber())
			epochs = append(epochs, other.disk.GetElection().GetNext())
			if other.running() { // it may hold more than it could store
				state := &pb.StoredState{}
				other.replica.Fill(state)
				epochs = append(epochs, state.GetElection().GetEpoch(), state.GetElection().GetNext())
			}
		}
	}
	epochs = append(epochs, m.disk.GetElection().GetNext())
	return known > 0 && !slices.ContainsFunc(slices.AppendSeq(epochs, maps.Values(m.epochs)), func(epoch *pb.Epoch) bool {
		kept := slices.DeleteFunc(slices.Clone(epoch.GetVoters()), func(id string) bool { return !slices.Contains(left, id) })
		return epoch.GetNumber() >= known && 2*len(kept) < len(epoch.GetVoters())
	})
}

func fillDisk(m *machine) {
	m.note("fill %s", m.name())
	m.full = m.disk != nil
}

func freeDisks(m *machine) {
	m.note("free the disks")
	for _, m := range m.machines {
		m.full = false
	}
}

func split(m *machine) {
	side := m.Uint64()
	m.setCuts(func(from, to int) bool { return side>>from&1 != side>>to&1 })
}

func cutAtRandom(m *machine) { m.setCuts(func(int, int) bool { return m.IntN(3) == 0 }) }

func heal(m *machine) { m.setCuts(func(int, int) bool { return false }) }

func (w *world) setCuts(isCut func(from, to int) bool) {
	var cuts []string
	for from, caller := range w.machines {
		for to, callee := range w.machines {
			if w.cut[from][to] = from != to && isCut(from, to); w.cut[from][to] {
				caller.unfollow(callee)
				cuts = append(cuts, caller.name()+callee.name())
			}
		}
	}
	w.note("cut %v", cuts)
}

// repair is the operator: it starts every node that has a disk, and forgets the rest.
func (w *world) repair() {
	heal(w.machines[0])
	freeDisks(w.machines[0])
	for _, m := range w.machines {
		if m.disk != nil {
			m.start()
		}
	}
	w.settle()
	for _, m := range w.machines {
		for _, gone := range w.machines {
			if m.running() && gone.disk == nil {
				m.forget(gone)
			}
		}
	}
}
