package simulation

import (
	"fmt"
	"slices"
	"time"
)

// weakBound is how stale a read may be around a fault.
const weakBound = 5 * time.Second

// afterGap is how soon the strict form must return once a client has its leases back.
const afterGap = 1100 * ms

// ledger is the origin, and holds each read against each confirmed invalidation.
//
// It goes by what happened, and not by which faults were drawn. An invalidation
// binds a client to the weak form only if, in the 5 s before it was confirmed, a
// view changed or one of that client's links ended, or if it has just lacked a lease. So the
// strict form is also held beside a dead node, a lasting partition or a slow client.
type ledger struct {
	w        *world
	versions map[string]int
	// duties are, for each client and key, the versions that reads must return from some time on.
	duties    map[*client]map[string][]duty
	disturbed time.Duration // when a view last changed
	stale     []string
	tally
}

type duty struct {
	from    time.Duration
	version int
}

type tally struct {
	schedules, faults, reads, hits, shortTerms, strict, weak, unconfirmed int
}

func newLedger(w *world) *ledger {
	return &ledger{w: w, versions: map[string]int{}, duties: map[*client]map[string][]duty{}}
}

// write commits a new version of some keys.
func (l *ledger) write(keys []string) map[string]int {
	written := map[string]int{}
	for _, key := range keys {
		l.versions[key]++
		written[key] = l.versions[key]
	}
	return written
}

func (l *ledger) confirmed(written map[string]int) {
	for _, c := range l.w.clients {
		// A node confirms in the same step in which it closes a silent link.
		if slices.ContainsFunc(c.links, func(conn *connection) bool { return conn.hubLink != nil && conn.queue.Context().Err() != nil }) {
			c.disturbed = l.w.now
		}
		if l.w.now-max(l.disturbed, c.disturbed) > weakBound && c.whole && l.w.now-c.unleased > afterGap {
			l.strict++
			l.bind(c, written, 0)
		} else {
			l.weak++
			l.bind(c, written, weakBound)
		}
	}
}

func (l *ledger) bind(c *client, written map[string]int, after time.Duration) {
	if l.duties[c] == nil {
		l.duties[c] = map[string][]duty{}
	}
	for key, version := range written {
		l.duties[c][key] = append(l.duties[c][key], duty{l.w.now + after, version})
	}
}

// read checks a read that began at start.
func (l *ledger) read(c *client, key string, start time.Duration, version int) {
	l.reads++
	if version == l.versions[key] {
		return
	}
	for _, d := range l.duties[c][key] {
		if d.from < start && version < d.version {
			l.stale = append(l.stale, fmt.Sprintf("at %v, %s read version %d of %s, and %d was due from %v", start, c.host, version, key, d.version, d.from))
			return
		}
	}
}

func (t *tally) add(other tally) {
	*t = tally{
		t.schedules + 1, t.faults + other.faults, t.reads + other.reads, t.hits + other.hits,
		t.shortTerms + other.shortTerms, t.strict + other.strict, t.weak + other.weak, t.unconfirmed + other.unconfirmed,
	}
}
