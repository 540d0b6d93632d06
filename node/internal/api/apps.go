package api

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/node/internal/apps"
	"github.com/hotkey/hotkey/node/internal/cluster"
	"github.com/hotkey/hotkey/node/internal/hub"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// Peers hear of a change after shareSoon, and of everything every shareEvery.
	shareSoon   = 100 * time.Millisecond
	shareEvery  = 5 * time.Second
	shareWithin = time.Second
	// meetWithin is how long a restarted node expects its peers, before it trusts its own file.
	meetWithin = 1500 * time.Millisecond
	maxNamed   = 20 // apps, in one error
)

// Apps keeps a node's registry in step with its hub and with its peers.
type Apps struct {
	*apps.Registry

	guard   grpc.UnaryServerInterceptor // decides which apps a caller may learn of
	hub     *hub.Hub
	cluster *cluster.Cluster
	started time.Time
	// asked is closed once the peers have had their chance to say what they know.
	asked chan struct{}
}

func newApps(h *hub.Hub, c *cluster.Cluster, guard grpc.UnaryServerInterceptor) *Apps {
	return &Apps{Registry: apps.New(), guard: guard, hub: h, cluster: c, started: time.Now(), asked: make(chan struct{})}
}

// Run does the periodic work until ctx ends.
func (a *Apps) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() {
		for clock.Sleep(ctx, time.Second) {
			a.survey()
			a.Expire()
		}
	})
	markAsked := sync.OnceFunc(func() { close(a.asked) })
	var version uint64
	var peers []string
	var due time.Time
	for clock.Sleep(ctx, shareSoon) {
		if slices.Equal(peers, a.peers()) && version == a.Version() && time.Now().Before(due) {
			continue
		}
		version, peers, due = a.Version(), a.peers(), time.Now().Add(shareEvery)
		if len(peers) == 0 {
			continue
		}
		for err := range a.exchange(ctx, a.Known()) {
			if err != nil {
				due = time.Now().Add(shareWithin)
			}
		}
		markAsked()
	}
}

func (a *Apps) survey() {
	for _, app := range a.hub.Stats().Apps {
		a.Saw(app.Name)
	}
}

func (a *Apps) peers() []string {
	return slices.DeleteFunc(slices.Clone(a.cluster.State().View.Owners), func(id string) bool { return id == a.cluster.ID() })
}

// exchange tells the peers what is known, learns from each answer, and yields how each call ended.
func (a *Apps) exchange(ctx context.Context, known *pb.KnownApps) iter.Seq[error] {
	return func(yield func(error) bool) {
		ctx, cancel := context.WithTimeout(ctx, shareWithin)
		defer cancel()
		call := cluster.Call[*pb.ShareAppsRequest, *pb.ShareAppsResponse]{Remote: pb.PeerServiceClient.ShareApps}
		for answer := range call.All(ctx, a.cluster, a.peers(), &pb.ShareAppsRequest{Cluster: a.cluster.Name(), Known: known}) {
			if a.Learn(answer.Response.GetKnown()); !yield(answer.Err) {
				return
			}
		}
	}
}

// informed is false while a node that has just started may lack a store that its peers know.
func (a *Apps) informed() bool {
	select {
	case <-a.asked:
		return true
	default:
		view := a.cluster.State().View
		return len(view.Owners) <= 1 && (len(view.Nodes) <= 1 || time.Since(a.started) > meetWithin)
	}
}

func (a *Apps) awaitPeers(ctx context.Context) error {
	for !a.informed() {
		if !clock.Sleep(ctx, shareSoon/10) {
			return status.FromContextError(ctx.Err()).Err()
		}
	}
	return nil
}

// find refuses an app that no node knows, which is most likely a mistyped one.
func (a *Apps) find(ctx context.Context, name string) (*apps.App, error) {
	if err := a.awaitPeers(ctx); err != nil {
		return nil, err
	}
	if app := a.App(name); app != nil {
		return app, nil
	}
	var silent error
	if a.survey(); a.App(name) == nil {
		for err := range a.exchange(ctx, nil) {
			if silent = cmp.Or(silent, err); a.App(name) != nil {
				break
			}
		}
	}
	if app := a.App(name); app != nil {
		return app, nil
	}
	message := fmt.Sprintf("app %s has never had a client, a report, a rule or a pin", name)
	if silent != nil {
		message += ", as far as the nodes that answered know"
	}
	if names := a.visible(ctx); len(names) > maxNamed {
		message += fmt.Sprintf("; the cluster knows %s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	} else if len(names) > 0 {
		message += "; the cluster knows " + strings.Join(names, ", ")
	}
	return nil, status.Error(codes.NotFound, message)
}

// visible returns those known apps that ListApps would show to the caller.
func (a *Apps) visible(ctx context.Context) []string {
	shown, _ := a.guard(ctx, &pb.ListAppsRequest{}, &grpc.UnaryServerInfo{FullMethod: pb.HotKeyService_ListApps_FullMethodName},
		func(context.Context, any) (any, error) { return &pb.ListAppsResponse{Apps: a.Names()}, nil })
	list, _ := shown.(*pb.ListAppsResponse)
	return slices.DeleteFunc(list.GetApps(), func(name string) bool { return a.App(name) == nil })
}

// peerService is PeerService, with the methods that concern Apps.
type peerService struct {
	*share
	apps *Apps
}

func (s peerService) ShareApps(_ context.Context, request *pb.ShareAppsRequest) (*pb.ShareAppsResponse, error) {
	if err := s.cluster.Expects(request.GetCluster(), ""); err != nil {
		return nil, err
	}
	s.apps.survey()
	s.apps.Learn(request.GetKnown())
	return &pb.ShareAppsResponse{Known: s.apps.Known()}, nil
}
