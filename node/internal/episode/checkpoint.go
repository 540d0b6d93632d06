package episode

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// A stint that has not changed is checkpointed this often, to show that it runs.
	heartbeat = 10 * time.Second
	// The bytes of checkpoints that one Sweep may make of running stints: an equal
	// part of the node's, within bounds.
	nodeBudget, minBudget, maxBudget = 1 << 20, 8 << 10, 256 << 10
)

// Sweep ends the episodes whose hold has run out. It returns them, with checkpoints
// of those running ones that have most to lose. Call it once a second, after the panel's.
func (t *Tracker) Sweep(now time.Duration) (checkpoints []*pb.StoredEpisode) {
	elapsed := now - t.swept
	f := &t.figures
	t.swept, f.Running, f.Heavy, f.Limited, f.Excess = now, 0, 0, 0, amounts{}
	var due []*activity
	for _, a := range t.keys {
		t.review(now, a, time.Time{})
		if a.run != nil && a.run.until <= now {
			checkpoints = append(checkpoints, t.snapshot(now, a))
			a.run = nil
		}
		if !t.Panel.Knows(a.key) {
			t.forget(a)
			continue
		}
		if a.age(elapsed); a.refused.rate > 0 {
			f.Limited++
		}
		if a.run == nil {
			a.clients.fit(t.sums(now, a.key))
			continue
		}
		if t.gauge(now, a); a.run.saved >= 0 {
			a.run.seen = nil
		}
		if a.run.unsaved > 0 || now-a.run.saved >= heartbeat {
			due = append(due, a)
		}
	}
	maps.DeleteFunc(t.waiting, func(_ string, w waiting) bool { return now >= w.expires })
	return append(checkpoints, t.checkpoint(now, due)...)
}

func (t *Tracker) gauge(now time.Duration, a *activity) {
	f := &t.figures
	if f.Running++; !t.Panel.Reads().IsHot(a.key) {
		f.Heavy++
	}
	for m := range detector.Measures {
		if a.run.reached[m] {
			f.Excess[m] = max(f.Excess[m], float64(t.Panel.Read(now, m, a.key).Sum)/float64(t.rule(a.key).ThresholdOf(m)))
		}
	}
}

func (t *Tracker) checkpoint(now time.Duration, due []*activity) (checkpoints []*pb.StoredEpisode) {
	urgency := func(a *activity) float64 { return (1 + a.run.unsaved) * (now - a.run.saved).Seconds() }
	slices.SortFunc(due, func(a, b *activity) int { return cmp.Compare(urgency(b), urgency(a)) })
	_, apps := t.Places.Used()
	budget := min(max(nodeBudget/max(1, apps), minBudget), maxBudget)
	for _, a := range due {
		checkpoint := t.snapshot(now, a)
		checkpoints, a.run.saved, a.run.unsaved = append(checkpoints, checkpoint), now, 0
		if budget -= proto.Size(checkpoint); budget <= 0 {
			break
		}
	}
	return checkpoints
}

// snapshot returns this node's stint of a key's episode, as it stands.
func (t *Tracker) snapshot(now time.Duration, a *activity) *pb.StoredEpisode {
	return &pb.StoredEpisode{Key: []byte(a.key), Start: a.run.start, Stints: []*pb.Stint{a.stint(now, t.rule(a.key))}}
}

// Running returns this node's stints of the running episodes that a query asks for.
func (t *Tracker) Running(now time.Duration, q Query) *pb.EpisodePage {
	running := map[ID]*activity{}
	for _, a := range t.keys {
		if a.run != nil && q.MatchesKey(a.key) {
			running[NewID(a.run.start, a.key)] = a
		}
	}
	return Select(q, running, func(a *activity) *pb.StoredEpisode {
		t.review(now, a, time.Time{})
		return t.snapshot(now, a)
	})
}
