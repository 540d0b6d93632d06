// Package simulation drives the real hub, roster, leases, hot set and store over
// a simulated network and clock, and holds every read against the freshness promise.
//
// What it stands in for is the goroutines: gossip, gRPC, the loader and the timers.
package simulation

import (
	"container/heap"
	"math/rand/v2"
	"time"
)

const ms = time.Millisecond

// world is one schedule. All of it runs on one goroutine.
type world struct {
	random  *rand.Rand
	now     time.Duration
	events  events
	serial  int
	ledger  *ledger
	speeds  []float64 // that a new process draws its clock's from
	sites   []*site
	clients []*client
	// cuts counts the faults that stall what one host sends to another, and lags delays it.
	cuts map[route]int
	lags map[route]time.Duration
	// maxDelay is the longest that a message takes otherwise.
	maxDelay time.Duration
}

func newWorld(seed int) *world {
	w := &world{random: rand.New(rand.NewPCG(uint64(seed), 0)), cuts: map[route]int{}, lags: map[route]time.Duration{}, maxDelay: 3 * ms}
	w.ledger, w.speeds = newLedger(w), []float64{0.95, 1, 1.05}
	return w
}

func (w *world) between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.random.Int64N(int64(max(high-low, 0))+1))
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func (w *world) after(d time.Duration, run func()) {
	w.serial++
	heap.Push(&w.events, event{w.now + max(d, 0), w.serial, run})
}

// run lets that much time pass.
func (w *world) run(d time.Duration) {
	end := w.now + d
	for len(w.events) > 0 && w.events[0].at <= end {
		next := heap.Pop(&w.events).(event)
		w.now = next.at
		next.run()
	}
	w.now = end
}

type event struct {
	at     time.Duration
	serial int
	run    func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].serial < e[j].serial
}
func (e *events) Push(x any) { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// process is one run of a node or a client. It is also that run's clock, which is
// up to 5% fast or slow.
type process struct {
	w           *world
	host        string
	born        time.Duration
	speed       float64
	dead        bool
	pausedUntil time.Duration
	// settle runs after each step, and sends what the step has queued.
	settle func()
}

func (w *world) newProcess(host string) *process {
	return &process{w: w, host: host, born: w.now - 1, speed: pick(w, w.speeds)}
}

func (p *process) Now() time.Duration { return time.Duration(float64(p.w.now-p.born) * p.speed) }

func (p *process) Between(low, high time.Duration) time.Duration { return p.w.between(low, high) }

func (p *process) After(d time.Duration, run func()) {
	p.w.after(time.Duration(float64(d)/p.speed)+1, func() { p.step(run) })
}

// step runs something in the process, as soon as that is awake.
func (p *process) step(run func()) {
	switch {
	case p.dead:
	case p.w.now < p.pausedUntil:
		// What has piled up runs in any order, as goroutines would.
		p.w.after(p.pausedUntil-p.w.now+p.w.between(0, ms), func() { p.step(run) })
	default:
		run()
		p.settle()
	}
}

// every repeats something, after pauses from low to high.
func (p *process) every(low, high time.Duration, run func()) {
	p.After(p.Between(low, high), func() {
		run()
		p.every(low, high, run)
	})
}

func (p *process) pause(d time.Duration) { p.pausedUntil = max(p.pausedUntil, p.w.now+d) }
