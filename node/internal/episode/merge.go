package episode

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// An episode that no owner has spoken for in this long is shown as having ended
// at its last checkpoint.
const staleAfter = heartbeat + 5*time.Second

// Merge returns an episode with the newest copy of each stint of a and b, either of
// which may be nil. It changes neither, and their order does not matter.
func Merge(a, b *pb.StoredEpisode) *pb.StoredEpisode {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	stints := slices.Concat(a.GetStints(), b.GetStints())
	slices.SortFunc(stints, func(x, y *pb.Stint) int {
		return cmp.Or(cmp.Compare(x.GetId(), y.GetId()), cmp.Compare(y.GetRevision(), x.GetRevision()))
	})
	stints = slices.CompactFunc(stints, func(x, y *pb.Stint) bool { return x.GetId() == y.GetId() })
	return &pb.StoredEpisode{Key: a.GetKey(), Start: a.GetStart(), Stints: stints}
}

func lastStint(e *pb.StoredEpisode) (last *pb.Stint) {
	for _, s := range e.GetStints() {
		if last == nil || s.GetUpdated() > last.GetUpdated() {
			last = s
		}
	}
	return last
}

// Extent returns the time up to which an episode is known, and whether it ended then.
func Extent(e *pb.StoredEpisode) (updated time.Time, ended bool) {
	last := lastStint(e)
	return time.UnixMilli(max(last.GetUpdated(), e.GetStart())), last.GetEnded()
}

// Present adds up an episode's stints.
func Present(e *pb.StoredEpisode, now time.Time) *pb.Episode {
	start := time.UnixMilli(e.GetStart())
	updated, ended := Extent(e)
	shown := &pb.Episode{Start: timestamppb.New(start), Rule: lastStint(e).GetRule()}
	shown.Key, shown.KeyBytes = wire.Twin(string(e.GetKey()))
	if ended || now.Sub(updated) > staleAfter {
		shown.End = timestamppb.New(updated)
	}
	var reads, writes, bytes sum
	clients := map[string]*pb.ClientCount{}
	for _, s := range e.GetStints() {
		reads.add(s.GetReads())
		writes.add(s.GetWrites())
		bytes.add(s.GetBytes())
		shown.Reached, shown.Size = append(shown.Reached, s.GetReached()...), max(shown.GetSize(), s.GetSize())
		shown.LocalReads += s.GetLocalReads()
		shown.Admitted += s.GetAdmitted()
		shown.Refused += s.GetRefused()
		for _, c := range s.GetClients() {
			before := clients[c.GetName()]
			clients[c.GetName()] = &pb.ClientCount{Name: c.GetName(), Reads: before.GetReads() + c.GetReads(), Writes: before.GetWrites() + c.GetWrites()}
		}
	}
	slices.Sort(shown.GetReached())
	shown.Reached = slices.Compact(shown.GetReached())
	shown.Clients = busiest(slices.Collect(maps.Values(clients)), storedClients)
	shown.Reads, shown.Writes, shown.Bytes = whole(reads.total), whole(writes.total), whole(bytes.total)
	shown.PeakRate, shown.PeakWriteRate, shown.PeakByteRate = reads.peak, writes.peak, bytes.peak

	length := updated.Sub(start) + curveLead
	var scale curve
	scale.reach(length)
	shown.Curve = &pb.Curve{
		Start: timestamppb.New(start.Add(-curveLead)), Step: durationpb.New(scale.step()),
		Reads: reads.rates(scale, length), Writes: writes.rates(scale, length), Bytes: bytes.rates(scale, length),
	}
	return shown
}

// sum is one measure over all stints.
type sum struct {
	total, peak float64
	tallies     []*pb.Tally
}

func (s *sum) add(t *pb.Tally) {
	s.total, s.peak, s.tallies = s.total+float64(t.GetTotal()), max(s.peak, float64(t.GetPeak())), append(s.tallies, t)
}

// rates draws the tallies on an empty curve that reaches length.
func (s *sum) rates(c curve, length time.Duration) []float32 {
	for _, t := range s.tallies {
		step := time.Second << min(t.GetHalvings(), maxHalvings)
		for i, amount := range t.GetCurve() {
			c.add(min(time.Duration(i)*step, length), float64(amount))
		}
	}
	return c.rates(length)
}
