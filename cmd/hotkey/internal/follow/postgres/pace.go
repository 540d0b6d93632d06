package postgres

import "time"

const (
	firstRetry, lastRetry = 100 * time.Millisecond, 2 * time.Second
	// maxBlindPause is the longest between two sweeps of a map that cannot be followed.
	maxBlindPause = 5 * time.Minute
)

// pace slows down while a fault lasts. Every sweep empties the fleet's caches onto
// the database, so sweeps at a steady rate would make an outage of a follower's fault.
type pace struct {
	timeout           time.Duration
	connects, streams backoff
	slotWait          backoff // for each open transaction
	blind             backoff
	blindSweepAt      time.Time // zero while all maps are followed
}

func newPace(timeout time.Duration) pace {
	return pace{
		timeout:  timeout,
		connects: newBackoff(firstRetry, lastRetry),
		streams:  newBackoff(firstRetry, timeout),
		slotWait: newBackoff(timeout, MaxTimeout),
		blind:    newBackoff(timeout, maxBlindPause),
	}
}

// afterSession returns the pause before the next. A session that streamed has also swept.
func (p *pace) afterSession(lasted time.Duration, streamed bool, err error) time.Duration {
	if hasCode(err, lockNotAvailable) { // long transactions may overlap for ever
		p.slotWait.next()
	} else {
		p.slotWait.reset()
	}
	if lasted > p.timeout {
		p.connects.reset()
		p.streams.reset()
	}
	if streamed {
		return p.streams.next()
	}
	return p.connects.next()
}

// blindSweepDue reports whether to sweep the maps that cannot be followed, if there are any.
func (p *pace) blindSweepDue(now time.Time, unfollowed bool) (due bool) {
	if !unfollowed {
		p.blindSweepAt = time.Time{}
		p.blind.reset()
	} else if !now.Before(p.blindSweepAt) {
		due, p.blindSweepAt = !p.blindSweepAt.IsZero(), now.Add(p.blind.next())
	}
	return due
}

// backoff is a wait that doubles at each use.
type backoff struct{ wait, least, most time.Duration }

func newBackoff(least, most time.Duration) backoff { return backoff{least, least, max(least, most)} }

func (b *backoff) next() (wait time.Duration) {
	wait, b.wait = b.wait, min(2*b.wait, b.most)
	return wait
}

func (b *backoff) reset() { b.wait = b.least }
