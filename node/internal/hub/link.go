package hub

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/internal/outbox"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// A client pings every second, so one that is silent this long is gone.
	maxSilence = 10 * time.Second
	// Clients' offers count only this soon after a change of view. Any later,
	// the keys have more likely cooled while the client was away.
	offersFor = time.Minute

	// Each client lengthens the report interval, which holds a node to 4,000 timed
	// reports a second up to 2,000 clients, or twice that if its apps differ in size.
	intervalPerClient = 250 * time.Microsecond
	minInterval       = 10 * time.Millisecond
	maxInterval       = 500 * time.Millisecond
	// All clients together hold back at most this part of a threshold.
	unsentPart = 0.25
)

var errSilent = status.Error(codes.DeadlineExceeded, "disconnected: this client did not answer in time")

// Link is one SDK client of an app. The app's lock guards it.
type Link struct {
	*App
	queue         *outbox.Queue[*pb.Down]
	name, address string
	since, heard  time.Duration
	ping          *pb.Ping
	pace          *pb.Pace // as the client was last told
	tiered        []string
	unapplied     []*invalidation // oldest first
	demands       map[string]float64
}

// Attach links a client, and queues all that it needs to start. The caller must Detach it.
func (h *Hub) Attach(hello *pb.Hello, address string, queue *outbox.Queue[*pb.Down]) (*Link, error) {
	a, err := h.open(hello.GetApp(), 2*MaxApps)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err = ErrNotServing; a.serving {
		err = a.takePlace(h.links, "clients")
	}
	if err != nil {
		a.Release()
		return nil, err
	}
	l := &Link{App: a, queue: queue, name: hello.GetClientName(), address: address, since: a.now(), heard: a.now()}
	a.links[l] = struct{}{}
	a.downlinks.Add(queue)
	queue.Push(a.message)
	queue.Push(&pb.Down{Body: &pb.Down_Rules{Rules: a.rules}})
	l.setPace(a.idealPace())
	for _, message := range a.hotSet() {
		queue.Push(message)
	}
	return l, nil
}

// hotSet returns this node's hot keys as messages, which links that come together share.
func (a *App) hotSet() []*pb.Down {
	if a.hotMessages == nil {
		for page := range hotPages(slices.Collect(a.detector.Hot()), a.detector.IsPinned) {
			a.hotMessages = append(a.hotMessages, &pb.Down{Body: &pb.Down_Hot{Hot: page}})
		}
	}
	return a.hotMessages
}

func (a *App) linkQueues(yield func(*outbox.Queue[*pb.Down]) bool) {
	for l := range a.links {
		if !yield(l.queue) {
			return
		}
	}
}

// Detach unlinks the client. Its queue must have ended, so that it can get no
// pong after invalidations have stopped waiting for it.
func (l *Link) Detach() {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.links, l)
	l.downlinks.Remove(l.queue)
	l.settle(l.invalidations)
	l.setDemands(nil)
	l.hub.links.Return(l.App.name, 1)
	l.Release()
}

// Ping answers a ping, behind everything that has been queued.
func (l *Link) Ping(ping *pb.Ping) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ping, l.heard = ping, l.now()
	l.queue.Push(&pb.Down{Body: &pb.Down_Pong{Pong: ping.GetSent()}})
}

// Offer adopts hot keys that a client has kept from a node that is gone.
func (l *Link) Offer(keys []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.now()-l.moved < offersFor {
		l.adopt(keys)
	}
}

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
