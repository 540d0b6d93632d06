// Package hub is what one node does for its apps: it counts their reports, and
// tells their clients, their watchers and the other nodes what is hot.
package hub

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/directory"
	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/node/internal/fair"
	"github.com/hotkey/hotkey/node/internal/inflight"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// MaxApps caps the apps that a node serves at once. Apps with SDK clients may
// go up to twice that, so that a flood of names through the API keeps none out.
const MaxApps = 1000

// TickEvery is how often a hub does its periodic work.
const TickEvery = 100 * time.Millisecond

const (
	maxTickGap = TickEvery * 3 / 2
	idleAfter  = time.Minute
)

// ErrNotServing is the answer of a node that is not admitted to its cluster, or is stopping.
var ErrNotServing = status.Error(codes.Unavailable, "this node is not serving: it is waiting to be admitted to its cluster, or is stopping")

// Config configures a Hub.
type Config struct {
	Memory int64 // bytes for the window table
	MaxHot int   // hot keys of one app, in the whole cluster
	Clock  clock.Clock
	Log    *slog.Logger
	// Store, if set, is given the checkpoints of every node's episodes. It must not block.
	Store func(app string, checkpoints []*pb.StoredEpisode)
}

// Hub holds a node's apps. Its lock comes before any app's.
type Hub struct {
	// Followers are the streams of the peers that copy this node's hot keys.
	Followers outbox.Group[*pb.News]
	// Requests is the room for the apps' requests in flight.
	Requests *inflight.Budget

	config          Config
	clock           clock.Clock
	table           *detector.Table
	links, watchers *fair.Pool // of places
	syncing         *fair.Pool // of watchers' turns
	holds           *fair.Pool
	tracked         *fair.Pool // of keys that are followed for their episodes
	// When the node last ticked, and when it last did so far too late.
	ticked, stalled atomic.Int64
	counters        counters
	followed        atomic.Pointer[map[string]bool] // peers whose news arrives

	mu       sync.Mutex
	apps     map[string]*App
	position position
}

// position is the node's view, and its own part in it.
type position struct {
	self    string
	view    *lease.View
	message *pb.Down // the view, as links carry it
	serving bool
	share   float64
	own     directory.Partitions // none unless it serves
}

// New returns a hub that serves nothing until SetView says so.
func New(config Config) *Hub {
	h := &Hub{
		config: config, clock: config.Clock, table: detector.NewTable(config.Memory),
		links: fair.NewPool(maxStreams), watchers: fair.NewPool(maxStreams), holds: fair.NewPool(directory.MaxHolds), syncing: fair.NewPool(maxSyncing),
		tracked: fair.NewPool(episode.MaxKeys), apps: map[string]*App{}, position: position{view: &lease.View{}},
	}
	h.Requests = inflight.NewBudget(h.hotSetSize)
	h.followed.Store(&map[string]bool{})
	return h
}

// SetView queues a new view on every link, and only then acts on it.
func (h *Hub) SetView(self string, view *lease.View, serving bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.position = position{
		self: self, view: view, serving: serving, share: view.Share(self),
		message: &pb.Down{Body: &pb.Down_View{View: wire.EncodeView(view)}},
	}
	for partition, owner := range view.Table {
		if serving && view.Owners[owner] == self {
			h.position.own.Add(partition)
		}
	}
	for _, app := range h.apps {
		app.move(h.position)
	}
}

// Configure sets an app's rules and pins. The app then stays for good.
func (h *Hub) Configure(name string, rules *pb.RuleSet, pins []*pb.KeyPin) error {
	compiled, err := wire.DecodeRules(rules.GetRules())
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.obtain(name).configure(rules, compiled, pins)
	return nil
}

// Open returns an app, which the caller must Release.
func (h *Hub) Open(name string) (*App, error) { return h.open(name, MaxApps) }

func (h *Hub) open(name string, limit int) (*App, error) {
	if err := wire.CheckName("app", name); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.apps[name] == nil && len(h.apps) >= limit {
		if h.dropIdle(0); len(h.apps) >= limit {
			return nil, status.Errorf(codes.ResourceExhausted, "too many apps: the limit is %d with clients, hot keys or rules at one time", limit)
		}
	}
	app := h.obtain(name)
	app.users.Add(1)
	return app, nil
}

func (h *Hub) obtain(name string) *App {
	if h.apps[name] == nil {
		h.apps[name] = newApp(h, name, h.position)
	}
	return h.apps[name]
}

// dropIdle loses no counts, because those are in the shared table.
func (h *Hub) dropIdle(unusedFor time.Duration) {
	maps.DeleteFunc(h.apps, func(_ string, app *App) bool { return app.idle(unusedFor) })
}

// find returns an app without making it, or nil.
func (h *Hub) find(name string) *App {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.apps[name]
}

func (h *Hub) all() []*App {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.apps))
}

// Run ticks until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	for tick := 1; clock.Sleep(ctx, TickEvery); tick++ {
		h.Tick(tick)
	}
}

// Tick does the periodic work, for the nth time.
func (h *Hub) Tick(nth int) {
	if now := int64(h.clock.Now()); now-h.ticked.Swap(now) > int64(maxTickGap) {
		h.stalled.Store(now)
	}
	wholeSecond := nth%int(time.Second/TickEvery) == 0
	for _, app := range h.all() {
		app.tick(wholeSecond)
	}
	if wholeSecond {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.dropIdle(idleAfter)
	}
}

// stalledSince reports whether this node itself has been held up since some time.
func (h *Hub) stalledSince(since time.Duration) bool {
	return time.Duration(h.stalled.Load()) > since || h.clock.Now()-time.Duration(h.ticked.Load()) > maxTickGap
}
