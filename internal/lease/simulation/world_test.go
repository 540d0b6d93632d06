// Package simulation runs the real roster, view and lease code inside a model
// of nodes, clients and a network, under seeded schedules of faults, and checks
// every read for freshness. docs/guarantees.md has the method.
package simulation

import (
	"container/heap"
	"math/rand/v2"
	"time"
)

const (
	ms = time.Millisecond

	machines = 5 // that can run a node
	clients  = 3
	hosts    = machines + clients + 1 // the last is a writer with no SDK

	faultsBegin = 10 * time.Second
	faultsEnd   = 40 * time.Second
	// By then the longest fault is over, and the cluster has had time to mend.
	scheduleEnd = faultsEnd + longestFault + 20*time.Second
)

// world is one schedule. All of its chance comes from one seed, and nothing in
// it depends on the order of a map, so a seed always replays alike.
type world struct {
	*rand.Rand
	network
	checker
	removed rule
	// The chances that an owner heats or cools a key when it looks.
	heating, cooling float64

	now     time.Duration
	agenda  agenda
	planned int

	machines [machines]*machine
	clients  [clients]*client
	disks    int // made so far
}

// run plays a schedule to its end or its first violation.
func run(seed uint64, removed rule) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), removed: removed, heating: 0.25, cooling: 0.03}
	if w.chance(0.2) { // keys stay cold for long enough to be forgotten
		w.heating, w.cooling = 0.04, 0.08
	}
	for host := range w.machines {
		w.machines[host] = &machine{world: w, host: host, name: string(rune('a' + host))}
	}
	for _, m := range w.machines[:2+w.IntN(3)] {
		w.after(w.upTo(time.Second), m.start)
	}
	for i := range w.clients {
		w.clients[i] = newClient(w, machines+i)
	}
	w.planWrites()
	w.planFaults()
	w.watch()
	for w.violation == "" && w.agenda[0].at < scheduleEnd {
		next := heap.Pop(&w.agenda).(*event)
		w.now = next.at
		next.do()
	}
	w.checkRecovery()
	return w
}

func (w *world) after(d time.Duration, do func()) {
	w.planned++
	heap.Push(&w.agenda, &event{w.now + d, w.planned, do})
}

// repeat calls do for ever, at random gaps with that mean.
func (w *world) repeat(mean time.Duration, do func()) {
	w.after(w.upTo(2*mean), func() { do(); w.repeat(mean, do) })
}

func (w *world) upTo(d time.Duration) time.Duration { return 1 + time.Duration(w.Int64N(int64(d))) }

func (w *world) chance(p float64) bool { return w.Float64() < p }

func (w *world) keeps(r rule) bool { return w.removed != r }

func pick[T any](w *world, list []T) T { return list[w.IntN(len(list))] }

// process is one run of a node or a client.
type process struct {
	*world
	host   int
	dead   bool
	wakeAt time.Duration // it is paused until then
}

func (p *process) paused() bool { return p.now < p.wakeAt }

// timer is after for a process: late if it is paused, and never if it is dead.
func (p *process) timer(d time.Duration, do func()) {
	p.after(d, func() {
		switch {
		case p.dead:
		case p.paused():
			p.timer(p.wakeAt-p.now+p.upTo(20*ms), do)
		default:
			do()
		}
	})
}

func (p *process) ticker(period time.Duration, do func()) {
	var tick func()
	tick = func() { do(); p.timer(period, tick) }
	p.timer(p.upTo(period), tick)
}

type event struct {
	at    time.Duration
	order int
	do    func()
}

type agenda []*event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(*event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
