package episode

import (
	"time"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// An episode that has lost its owner waits for the next one until its hold runs
// out, but within these bounds after its last checkpoint.
const minWait, maxWait = 30 * time.Second, 10 * time.Minute

// waiting is an episode that runs on another node, or has lost its owner. If its key
// turns hot or heavy here in time, this node goes on with it.
type waiting struct {
	start, hotSince int64
	updated         int64
	expires         time.Duration
	// If this node owned the key, its windows hold that much which a stint has counted, until then.
	counted    amounts
	countedFor time.Duration
}

// Hear takes note of a checkpoint from another node, or from the disk.
func (t *Tracker) Hear(now time.Duration, e *pb.StoredEpisode) {
	key, last := string(e.GetKey()), lastStint(e)
	w, known := t.waiting[key]
	switch a := t.keys[key]; {
	case a != nil && a.run != nil:
	case last.GetEnded():
		if w.start == e.GetStart() {
			delete(t.waiting, key)
		}
	case known && last.GetUpdated() >= w.updated, !known && len(t.waiting) < MaxKeys:
		wait := min(max(milliseconds(last.GetUntil()-last.GetUpdated()), minWait), maxWait)
		w.start, w.hotSince, w.updated = e.GetStart(), last.GetHotSince(), last.GetUpdated()
		if w.expires = now + wait - max(0, t.Wall(now).Sub(time.UnixMilli(w.updated))); w.expires > now {
			t.waiting[key] = w
		}
	}
}

// Release lets go of the keys that are now another node's, and returns the last
// checkpoints of their stints. Call it before the panel and the detector release them.
func (t *Tracker) Release(now time.Duration, foreign func(key string) bool) (checkpoints []*pb.StoredEpisode) {
	for key, a := range t.keys {
		if !foreign(key) {
			continue
		}
		t.review(now, a, time.Time{})
		if t.forget(a); a.run == nil {
			continue
		}
		last := t.snapshot(now, a)
		checkpoints = append(checkpoints, last)
		t.Hear(now, last)
		if w, ok := t.waiting[key]; ok {
			w.counted, w.countedFor = t.sums(now, key), now+t.rule(key).Window
			t.waiting[key] = w
		}
	}
	return checkpoints
}

// Snapshot returns a checkpoint of every running stint, for a node that knows of none.
func (t *Tracker) Snapshot(now time.Duration) (checkpoints []*pb.StoredEpisode) {
	for _, a := range t.keys {
		if a.run != nil {
			t.review(now, a, time.Time{})
			checkpoints = append(checkpoints, t.snapshot(now, a))
		}
	}
	return checkpoints
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
