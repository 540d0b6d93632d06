package hub

import (
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

const (
	// Each client lengthens the report interval, which holds a node to 4,000 timed
	// reports a second up to 2,000 clients, or twice that if its apps differ in size.
	intervalPerClient = 250 * time.Microsecond
	maxInterval       = 500 * time.Millisecond
	// A smaller fleet reports this often in the app's shortest window, but no faster than minInterval.
	reportsPerWindow = 200
	minInterval      = 10 * time.Millisecond
	// Early reports may come this many times as often as the fleet's size allows timed ones.
	earlyFactor = 4
	minEarlyGap = time.Millisecond
	// All clients together hold back at most this part of a threshold.
	unsentPart = 0.25

	// Each new awaited key costs a message to every client, so there are few at a time.
	maxAwaited = 8
	awaitFor   = 500 * time.Millisecond
)

// pacing is what an app's clients have been told about their reports.
type pacing struct {
	told *pb.Pace      // to all of them; nil if some have been told otherwise
	calm time.Duration // the interval that the rules' windows allow
	// awaited has the keys that are about to turn hot, and when each last seemed so.
	awaited map[string]time.Duration
}

func calmInterval(rules *detector.Rules) time.Duration {
	shortest := detector.DefaultWindow
	for _, rule := range rules.List() {
		shortest = min(shortest, rule.Window)
	}
	return max(shortest/reportsPerWindow, minInterval)
}

// crowdedInterval is the least that the number of clients allows.
func (a *App) crowdedInterval() time.Duration {
	// A small app keeps an even part of the node's reports, however large the others are.
	links, apps := a.hub.links.Used()
	return min(time.Duration(min(links, apps*len(a.links)))*intervalPerClient, maxInterval)
}

func (a *App) idealPace() *pb.Pace {
	crowded := a.crowdedInterval()
	pace := &pb.Pace{
		Clients:    uint32(len(a.links)),
		Interval:   durationpb.New(max(crowded, a.pacing.calm)),
		EarlyGap:   durationpb.New(max(crowded/earlyFactor, minEarlyGap)),
		EarlyShare: unsentPart / float64(max(1, len(a.links))),
	}
	for key := range a.pacing.awaited {
		pace.Awaited = append(pace.Awaited, ring.Hash(key))
	}
	slices.Sort(pace.Awaited)
	return pace
}

// await asks for early reports of the keys that are about to turn hot. Their last few
// reads are spread over the clients, so none of them can tell that it should hurry.
// A large fleet is not asked: telling it would cost as much as the keys' turning hot.
func (a *App) await(now time.Duration, sightings []detector.Sighting) {
	awaited := a.pacing.awaited
	before := len(awaited)
	for i := range sightings {
		s := &sightings[i]
		if !s.Imminent() {
			continue
		}
		if _, known := awaited[s.Key]; known || len(awaited) < maxAwaited && !a.detector.IsHot(s.Key) && a.crowdedInterval() <= a.pacing.calm {
			awaited[strings.Clone(s.Key)] = now // a report's keys are only lent
		}
	}
	if len(awaited) > before {
		a.tellPace()
	}
}

// repace is the only place that makes room among the awaited keys, so ticks bound how often they change.
func (a *App) repace(now time.Duration) {
	maps.DeleteFunc(a.pacing.awaited, func(key string, seen time.Duration) bool {
		return now-seen >= awaitFor || a.detector.IsHot(key)
	})
	a.tellPace()
}

func (a *App) tellPace() {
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
		apart(int64(ideal.GetInterval().AsDuration()), int64(told.GetInterval().AsDuration())) ||
		apart(int64(ideal.GetEarlyGap().AsDuration()), int64(told.GetEarlyGap().AsDuration())) ||
		!slices.Equal(ideal.GetAwaited(), told.GetAwaited())
}

func paceMessage(pace *pb.Pace) *pb.Down { return &pb.Down{Body: &pb.Down_Pace{Pace: pace}} }
