package episode

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// amounts has a number for each measure. As floats, no report can overflow them.
type amounts = [detector.Measures]float64

func whole(amount float64) uint64 { return uint64(math.Round(min(amount, 1<<62))) }

// activity is what clients have lately done to one key. It is kept from before the
// key's episode, so that the episode knows what led up to it.
type activity struct {
	// What every read needs comes first, here and in run, to share cache lines.
	run                      *run // nil outside an episode
	clients                  clients
	recent                   [detector.Measures]recent
	key                      string
	fresh                    bool // it has not yet looked at the key's windows
	size                     uint32
	local, admitted, refused meter
}

// run is this node's stint of a running episode.
type run struct {
	hot     bool
	origin  time.Duration // start, on the tracker's clock
	active  time.Duration // when it last had traffic
	unsaved float64       // about the reads and writes since it was saved
	// seen is the window of reads that the totals began with, until all reports that were in it are here.
	seen   *detector.Sighting
	totals amounts
	curves [detector.Measures]curve

	id, revision    uint64
	start, hotSince int64         // of the episode, in milliseconds since 1970
	until           time.Duration // when it ends without traffic
	saved           time.Duration // when it was last checkpointed
	reached         [detector.Measures]bool
	largest         uint32
}

func newRun(start int64, origin time.Duration) *run {
	return &run{id: rand.Uint64(), start: start, origin: origin, saved: -clock.Forever}
}

func (r *run) wall(at time.Duration) int64 { return r.start + (at - r.origin).Milliseconds() }

// begin starts a stint with the sums of the key's windows.
func (a *activity) begin(now time.Duration, r *run, sums amounts) {
	a.run, r.totals, r.largest, r.active = r, sums, a.size, now
	r.unsaved = sums[detector.Reads] + sums[detector.Writes]
	a.local.total, a.admitted.total, a.refused.total = 0, 0, 0
	a.clients.inferReads(a.size)
	a.clients.fit(sums)
	for m := range detector.Measures {
		a.recent[m].restart(now)
		r.curves[m].add(now-r.origin, min(sums[m], a.recent[m].lastSecond(now)))
	}
}

func (a *activity) read(now time.Duration, client Client, s *detector.Sighting) {
	span := a.clients.add(now, client, detector.Reads, float64(s.Count))
	// Reports are counted side by side, so one can get here after a later one has begun the stint.
	if a.run == nil || a.run.seen == nil || !a.run.seen.Includes(s) {
		a.add(now, detector.Reads, float64(s.Count), span)
	}
}

func (a *activity) use(now time.Duration, client Client, u detector.Usage) {
	for m, amount := range (amounts{detector.Writes: float64(u.Writes), detector.Bytes: float64(u.Bytes)}) {
		if m := detector.Measure(m); amount > 0 {
			a.add(now, m, amount, a.clients.add(now, client, m, amount))
		}
	}
	a.local.add(u.Local)
	a.admitted.add(u.Admitted)
	a.refused.add(u.Refused)
	if u.Size > 0 {
		a.size = u.Size
	}
	if r := a.run; r != nil {
		r.largest, r.unsaved = max(r.largest, u.Size), r.unsaved+1
	}
}

// add counts an amount that built up during span.
func (a *activity) add(now time.Duration, m detector.Measure, amount float64, span time.Duration) {
	a.recent[m].add(now, amount, span)
	if r := a.run; r != nil {
		r.totals[m], r.active = r.totals[m]+amount, now
		if r.curves[m].add(now-r.origin+curveLead, amount); m != detector.Bytes {
			r.unsaved += amount
		}
	}
}

func (a *activity) age(elapsed time.Duration) {
	a.local.age(elapsed)
	a.admitted.age(elapsed)
	a.refused.age(elapsed)
}

// peak returns the most in any one second of the running stint.
func (a *activity) peak(now time.Duration, m detector.Measure) float64 {
	return min(a.run.totals[m], a.recent[m].peak(now))
}

func (a *activity) stint(now time.Duration, rule *detector.Rule) *pb.Stint {
	r := a.run
	r.revision++
	tally := func(m detector.Measure) *pb.Tally {
		if r.totals[m] == 0 {
			return nil
		}
		return &pb.Tally{Total: whole(r.totals[m]), Peak: whole(a.peak(now, m)), Curve: r.curves[m].whole(), Halvings: r.curves[m].halvings}
	}
	s := &pb.Stint{
		Id: r.id, Revision: r.revision, Updated: r.wall(min(now, r.until)), Ended: r.until <= now, Until: r.wall(r.until), HotSince: r.hotSince,
		Rule: wire.EncodeRule(*rule), Reads: tally(detector.Reads), Writes: tally(detector.Writes), Bytes: tally(detector.Bytes),
		Size: r.largest, LocalReads: a.local.total, Admitted: a.admitted.total, Refused: a.refused.total,
		Clients: a.clients.busiest(storedClients),
	}
	for m := range detector.Measures {
		if r.reached[m] {
			s.Reached = append(s.Reached, wire.EncodeMeasure(m))
		}
	}
	return s
}

// meter is a count with its recent rate.
type meter struct {
	total, unrated uint64
	rate           float64 // a second
}

func (m *meter) add(n uint32) { m.total, m.unrated = m.total+uint64(n), m.unrated+uint64(n) }

func (m *meter) age(elapsed time.Duration) {
	latest := float64(m.unrated) / max(elapsed, time.Second).Seconds()
	if m.rate == 0 {
		m.rate = latest
	} else if m.rate = (m.rate + latest) / 2; m.rate < 0.1 {
		m.rate = 0
	}
	m.unrated = 0
}
