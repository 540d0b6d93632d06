package hub

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

const (
	// A client pings every second, so one that is silent this long is gone.
	maxSilence = 10 * time.Second
	// Clients' offers count only this soon after a change of view. Any later,
	// the keys have more likely cooled while the client was away.
	offersFor = time.Minute
)

var errSilent = status.Error(codes.DeadlineExceeded, "disconnected: this client did not answer in time")

// Link is one SDK client of an app. The app's lock guards it.
type Link struct {
	app           *App
	queue         *outbox.Queue[*pb.Down]
	name, address string
	client        episode.Client
	identity      uint64 // the same on every node
	since, heard  time.Duration
	ping          *pb.Ping
	term          term
	unapplied     []*push // oldest first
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
	l := &Link{app: a, term: term{length: lease.Term}, queue: queue, name: hello.GetClientName(), address: address, since: a.now(), heard: a.now()}
	l.client, l.identity = episode.Named(ClientName(l.name, address)), ring.Hash(l.name)^hello.GetClientId()
	a.links[l] = struct{}{}
	a.downlinks.Add(queue)
	queue.Push(a.message)
	queue.Push(&pb.Down{Body: &pb.Down_Rules{Rules: a.rules}})
	queue.Push(a.firstPace())
	queue.Stream(a.hotSet())
	return l, nil
}

// hotSet returns this node's hot keys as messages, which links that come together
// share. Each page is packed as it is sent, so a slow link holds no copy of the keys.
func (a *App) hotSet() iter.Seq[*pb.Down] {
	if a.hotMessages != nil {
		return a.hotMessages
	}
	hot := slices.Collect(a.detector.Hot())
	rates := map[bool][]float32{} // by whether the keys are pinned, as pages are
	for _, key := range hot {
		s := a.detector.Status(a.now(), key)
		rates[s.Pinned] = append(rates[s.Pinned], float32(s.Rate))
	}
	pages := hotPages(hot, a.detector.IsPinned)
	a.hotMessages = func(yield func(*pb.Down) bool) {
		left := maps.Clone(rates)
		for page := range pages {
			pinned, n := page.GetPinned(), len(page.GetLengths())
			page.Rates, left[pinned] = left[pinned][:n], left[pinned][n:]
			if !yield(&pb.Down{Body: &pb.Down_Hot{Hot: page}}) {
				return
			}
		}
	}
	return a.hotMessages
}

// Detach unlinks the client. Its queue must have ended, so that it can get no
// pong after invalidations have stopped waiting for it.
func (l *Link) Detach() {
	a := l.app
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.links, l)
	delete(a.watchingLinks, l)
	delete(a.shortLinks, l)
	a.downlinks.Remove(l.queue)
	a.directory.Forget(l)
	l.settle(a.invalidations.Load())
	l.setDemands(nil)
	a.hub.links.Return(a.name, 1)
	a.Release()
}

// deadline is when the client must have answered, or pinged.
func (l *Link) deadline() time.Duration {
	if len(l.unapplied) > 0 {
		return min(l.heard+maxSilence, l.unapplied[0].sent+lease.AckTimeout)
	}
	return l.heard + maxSilence
}

func (l *Link) closeSilent() {
	a := l.app
	if l.queue.Context().Err() == nil {
		a.hub.config.Log.Info("closed the link of a client that did not answer in time", "app", a.name, "client", l.name, "address", l.address)
	}
	l.queue.Close(errSilent)
	l.settle(a.invalidations.Load())
}

// App returns the link's app.
func (l *Link) App() *App { return l.app }

// Client returns the name that the link has in episodes.
func (l *Link) Client() episode.Client { return l.client }

// Handle takes in a message that concerns the hub alone, and passes over any other.
func (l *Link) Handle(message *pb.Up) error {
	a := l.app
	a.mu.Lock()
	defer a.mu.Unlock()
	switch body := message.GetBody().(type) {
	case *pb.Up_Ping:
		l.pong(body.Ping)
	case *pb.Up_Holds:
		return l.hold(body.Holds)
	case *pb.Up_Applied:
		l.applied(body.Applied)
	case *pb.Up_Held:
		l.held(body.Held)
	case *pb.Up_Term:
		l.termAcknowledged(time.Duration(body.Term))
	case *pb.Up_Watching:
		if delete(a.watchingLinks, l); body.Watching {
			a.watchingLinks[l] = struct{}{}
		}
	case *pb.Up_Offer:
		return a.takeOffer(body.Offer)
	case *pb.Up_Demand:
		rates, err := wire.DecodeAmounts(body.Demand)
		if err == nil {
			l.demand(rates)
		}
		return err
	}
	return nil
}

// pong answers a ping, behind everything that has been queued.
func (l *Link) pong(ping *pb.Ping) {
	lastPing := l.heard
	if before := l.ping; before != nil {
		l.app.traffic.Hits += max(ping.GetHits(), before.GetHits()) - before.GetHits()
		l.app.traffic.Misses += max(ping.GetMisses(), before.GetMisses()) - before.GetMisses()
	}
	if l.ping, l.heard = ping, l.app.now(); l.term.short() {
		l.reviewTerm(lastPing)
	}
	l.queue.Push(&pb.Down{Body: &pb.Down_Pong{Pong: ping.GetSent()}})
}

// takeOffer adopts hot keys that a client has kept from a node that is gone.
func (a *App) takeOffer(offer *pb.Keys) error {
	keys, err := wire.UnpackKeys(offer)
	if err = errors.Join(err, wire.CheckKeys(keys)); err == nil && a.now()-a.moved < offersFor {
		a.adopt(keys)
	}
	return err
}
