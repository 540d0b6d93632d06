package hub

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// Each client lengthens the report interval, which holds a node to 4,000 timed
	// reports a second up to 2,000 clients, or twice that if its apps differ in size.
	intervalPerClient = 250 * time.Microsecond
	minInterval       = 10 * time.Millisecond
	maxInterval       = 500 * time.Millisecond
	// All clients together hold back at most this part of a threshold.
	unsentPart = 0.25
)

func (a *App) idealPace() *pb.Pace {
	// A small app keeps an even part of the node's reports, however large the others are.
	links, apps := a.hub.links.Used()
	interval := time.Duration(min(links, apps*len(a.links))) * intervalPerClient
	return &pb.Pace{
		Clients:    uint32(len(a.links)),
		Interval:   durationpb.New(min(max(interval, minInterval), maxInterval)),
		EarlyShare: unsentPart / float64(max(1, len(a.links))),
	}
}

// repace tells the clients about a new pace. It ignores small changes, or a
// large fleet would hear of every client that comes or goes.
func (a *App) repace() {
	differs := func(x, y int64) bool { return max(x-y, y-x) > x/32 }
	ideal := a.idealPace()
	for l := range a.links {
		if differs(int64(ideal.GetClients()), int64(l.pace.GetClients())) ||
			differs(int64(ideal.GetInterval().AsDuration()), int64(l.pace.GetInterval().AsDuration())) {
			l.setPace(ideal)
		}
	}
}

func (l *Link) setPace(pace *pb.Pace) {
	l.pace = pace
	l.queue.Push(&pb.Down{Body: &pb.Down_Pace{Pace: pace}})
}
