package hub

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// Each client lengthens the report interval, which holds a node to 4,000 timed
	// reports a second up to 2,000 clients, or twice that if its apps differ in size.
	intervalPerClient = 250 * time.Microsecond
	minInterval       = wire.MinCalmInterval
	maxInterval       = 500 * time.Millisecond
	// All clients together hold back at most this part of a threshold.
	unsentPart = 0.25

	// A small fleet goes below minInterval while a key is about to turn hot, which is
	// when this many more reports from each client would make it so.
	reportsAhead = 8
	hurryFor     = 100 * time.Millisecond
)

// pacing is what an app's clients have been told about their reports.
type pacing struct {
	told       *pb.Pace // to all of them; nil if some have been told otherwise
	hurryUntil time.Duration
}

func (a *App) idealPace() *pb.Pace {
	// A small app keeps an even part of the node's reports, however large the others are.
	links, apps := a.hub.links.Used()
	interval := time.Duration(min(links, apps*len(a.links))) * intervalPerClient
	least := minInterval
	if a.now() < a.pacing.hurryUntil {
		least = wire.MinReportGap
	}
	return &pb.Pace{
		Clients:    uint32(len(a.links)),
		Interval:   durationpb.New(min(max(interval, least), maxInterval)),
		EarlyShare: unsentPart / float64(max(1, len(a.links))),
	}
}

// hurry quickens the pace if a key is about to turn hot. Its last few reads are spread
// over the clients, so none of them can tell that they are worth an early report.
func (a *App) hurry(now time.Duration, sightings []detector.Sighting) {
	if time.Duration(len(a.links))*intervalPerClient >= minInterval {
		return
	}
	for i := range sightings {
		s := &sightings[i]
		if lacks := s.Lacks(); lacks > 0 && lacks <= reportsAhead*uint64(len(a.links))*uint64(s.Count) && !a.detector.IsHot(s.Key) {
			wasCalm := now >= a.pacing.hurryUntil
			if a.pacing.hurryUntil = now + hurryFor; wasCalm {
				a.repace()
			}
			return
		}
	}
}

// repace tells the clients about a new pace.
func (a *App) repace() {
	if ideal := a.idealPace(); differs(ideal, a.pacing.told) {
		a.pacing.told = ideal
		a.downlinks.Push(paceMessage(ideal))
	}
}

// firstPace returns the pace for a new link.
func (a *App) firstPace() *pb.Down {
	ideal := a.idealPace()
	if len(a.links) == 1 {
		a.pacing.told = ideal
	} else if differs(ideal, a.pacing.told) {
		a.pacing.told = nil
	}
	return paceMessage(ideal)
}

// differs ignores small changes, or a large fleet would hear of every client that comes or goes.
func differs(ideal, told *pb.Pace) bool {
	apart := func(x, y int64) bool { return max(x-y, y-x) > x/32 }
	return apart(int64(ideal.GetClients()), int64(told.GetClients())) ||
		apart(int64(ideal.GetInterval().AsDuration()), int64(told.GetInterval().AsDuration()))
}

func paceMessage(pace *pb.Pace) *pb.Down { return &pb.Down{Body: &pb.Down_Pace{Pace: pace}} }
