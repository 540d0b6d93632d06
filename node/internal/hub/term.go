package hub

import (
	"time"

	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// A short lease lasts a few round trips, within these bounds.
	minShortTerm, maxShortTerm = 30 * time.Millisecond, 400 * time.Millisecond
	roundTripsPerTerm          = 4
	// An answer is late after this long, or after two short terms if that is more.
	minLateness = 100 * time.Millisecond
	// A client may keep writers waiting for a tenth of the time. A short lease begins
	// once it is this far over that, and ends after promptFor without a late answer.
	toleratedPart, maxOverdue = 10, time.Second
	promptFor                 = 10 * time.Second
	// When more of an app's clients than this are late, the fault is hardly theirs,
	// and their pings would only add to it.
	maxShortLinks = 32
)

// term is the length of a link's lease. A client that keeps answering late gets a
// short one, which a writer can simply outwait.
type term struct {
	// length is the longest that the client may be going by.
	length time.Duration
	// offered has been sent and not yet acknowledged, unless it is zero.
	offered time.Duration
	// lateAt is when the last late answer came, if any has.
	lateAt time.Duration
	// overdue is how far its late answers were over their tolerated part by then.
	overdue time.Duration
}

func (t term) short() bool { return t.length < lease.Term }

func (l *Link) shortTerm() time.Duration {
	return max(minShortTerm, roundTripsPerTerm*min(time.Duration(l.ping.GetRoundTrip()), lease.Term))
}

// judgeAnswer takes note of an answer that has been due since some time.
func (l *Link) judgeAnswer(since time.Duration) {
	t, now := &l.term, l.app.now()
	// One pause counts once, and a pause of this node not at all.
	if now-since < max(minLateness, 2*l.shortTerm()) || since < t.lateAt || l.app.hub.stalledSince(since) {
		return
	}
	t.overdue, t.lateAt = min(max(0, t.overdue-(now-t.lateAt)/toleratedPart), maxOverdue)+now-since, now
	if t.overdue > maxOverdue && !t.short() && len(l.app.shortLinks) < maxShortLinks && l.shortTerm() <= maxShortTerm {
		l.offerTerm(l.shortTerm())
	}
}

// reviewTerm runs at each ping of a client with a short lease, the one before having come at lastPing.
func (l *Link) reviewTerm(lastPing time.Duration) {
	l.judgeAnswer(lastPing)
	switch wanted := l.shortTerm(); {
	case l.app.now()-l.term.lateAt > promptFor || wanted > maxShortTerm:
		l.offerTerm(lease.Term)
	case wanted > l.term.length*4/3 || wanted < l.term.length*2/3:
		l.offerTerm(wanted)
	}
}

// offerTerm changes the lease. A longer one counts at once, and a shorter one
// once the client has acknowledged it.
func (l *Link) offerTerm(length time.Duration) {
	if l.term.offered != 0 {
		return
	}
	a := l.app
	if _, wasShort := a.shortLinks[l]; length == lease.Term {
		delete(a.shortLinks, l)
		a.hub.config.Log.Info("a slow client has its usual lease back", "app", a.name, "client", l.name, "address", l.address)
	} else if !wasShort {
		a.shortLinks[l] = struct{}{}
		a.hub.config.Log.Warn("a client keeps answering late, so it gets a short lease that writers can outwait",
			"app", a.name, "client", l.name, "address", l.address, "lease", length)
	}
	l.term.offered, l.term.length = length, max(l.term.length, length)
	l.queue.Push(&pb.Down{Body: &pb.Down_Term{Term: int64(length)}})
}

func (l *Link) termAcknowledged(length time.Duration) {
	if length != 0 && length == l.term.offered {
		l.term.length, l.term.offered = length, 0
	}
}
