// Package totals keeps an app's recent traffic, for charts. It is passive.
package totals

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// Step is the time between two points. Steps go by the time of day, so that nodes agree on them.
	Step = 2 * time.Second
	span = 15 * time.Minute
	// Every node has made its point this long after the end of a step.
	settled = 500 * time.Millisecond
)

// Counts are an app's totals on one node, since any fixed time.
type Counts struct{ Reads, Writes, HotReads, Hits, Misses, Refused uint64 }

type point struct {
	end                                            int64 // in seconds since 1970
	hotKeys                                        uint32
	reads, writes, hotReads, hits, misses, refused float32 // a second
}

// Series is one node's points for one app. The zero value is empty.
type Series struct {
	points  []point
	counts  Counts
	sampled time.Time
	lastHot time.Time
}

// Sample adds a point if a step has ended. Call it several times in each.
func (s *Series) Sample(now time.Time, counts Counts, hotKeys int) {
	end := now.Truncate(Step)
	if s.sampled.IsZero() {
		s.sampled = now
	}
	if end.Equal(s.sampled.Truncate(Step)) {
		return
	}
	seconds := max(now.Sub(s.sampled), Step/2).Seconds()
	rate := func(total, before uint64) float32 { return float32(float64(total-before) / seconds) }
	s.points = append(s.points[max(0, len(s.points)+1-int(span/Step)):], point{
		end: end.Unix(), hotKeys: uint32(hotKeys),
		reads: rate(counts.Reads, s.counts.Reads), writes: rate(counts.Writes, s.counts.Writes), hotReads: rate(counts.HotReads, s.counts.HotReads),
		hits: rate(counts.Hits, s.counts.Hits), misses: rate(counts.Misses, s.counts.Misses), refused: rate(counts.Refused, s.counts.Refused),
	})
	if s.counts, s.sampled = counts, now; hotKeys > 0 {
		s.lastHot = now
	}
}

// Eventful reports whether any point has a hot key.
func (s *Series) Eventful() bool { return s.sampled.Sub(s.lastHot) < span && !s.lastHot.IsZero() }

// List returns the points, oldest first.
func (s *Series) List() []*pb.Totals {
	list := make([]*pb.Totals, len(s.points))
	for i, p := range s.points {
		list[i] = &pb.Totals{
			Time: &timestamppb.Timestamp{Seconds: p.end}, HotKeys: p.hotKeys,
			ReadRate: float64(p.reads), WriteRate: float64(p.writes), HotReadRate: float64(p.hotReads),
			HitRate: float64(p.hits), MissRate: float64(p.misses), RefusedRate: float64(p.refused),
		}
	}
	return list
}

// Merge makes the cluster's points of those of its nodes, which come in any order.
func Merge(now time.Time, points []*pb.Totals) (merged []*pb.Totals) {
	byEnd := map[int64]*pb.Totals{}
	for _, p := range points {
		if age := now.Sub(p.GetTime().AsTime()); age < settled || age > span {
			continue
		}
		// Each node counts its own keys, but knows of all hot keys and all clients.
		others := byEnd[p.GetTime().GetSeconds()]
		byEnd[p.GetTime().GetSeconds()] = &pb.Totals{
			Time: p.GetTime(), HotKeys: max(p.GetHotKeys(), others.GetHotKeys()),
			HitRate: max(p.GetHitRate(), others.GetHitRate()), MissRate: max(p.GetMissRate(), others.GetMissRate()),
			ReadRate: p.GetReadRate() + others.GetReadRate(), WriteRate: p.GetWriteRate() + others.GetWriteRate(),
			HotReadRate: p.GetHotReadRate() + others.GetHotReadRate(), RefusedRate: p.GetRefusedRate() + others.GetRefusedRate(),
		}
	}
	for _, end := range slices.Sorted(maps.Keys(byEnd)) {
		merged = append(merged, byEnd[end])
	}
	return merged
}
