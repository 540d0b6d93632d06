package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/apps"
	"github.com/hotkey/hotkey/node/internal/hub"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	helloTimeout = 10 * time.Second
	// A client gives up on an invalidation within 3 s, and should hear why it failed.
	answerWithin = 2600 * time.Millisecond
	// Of one client's invalidations, how many may wait for other nodes or for tiers.
	maxForwarding        = 1024
	maxInvalidationBytes = 1 << 20
	maxClientName        = 200
)

var errNoHello = status.Error(codes.InvalidArgument, "a link must open with a Hello")

// links is LinkService.
type links struct {
	pb.UnimplementedLinkServiceServer
	public *Public
}

func (s *links) Discover(_ context.Context, request *pb.DiscoverRequest) (*pb.DiscoverResponse, error) {
	if err := s.public.cluster.Expects(request.GetCluster(), ""); err != nil {
		return nil, err
	}
	state, err := s.public.serving(request.GetApp())
	if err != nil {
		return nil, err
	}
	return &pb.DiscoverResponse{Cluster: s.public.cluster.Name(), Nodes: wire.EncodeEntries(state.View.Nodes)}, nil
}

func (s *links) Link(stream pb.LinkService_LinkServer) error {
	c := &conversation{public: s.public, queue: outbox.New[*pb.Down](stream.Context())}
	c.forwarding.SetLimit(maxForwarding)
	c.helloTimer = time.AfterFunc(helloTimeout, func() { c.queue.Close(errNoHello) })
	defer c.helloTimer.Stop()
	go func() {
		c.queue.Close(c.listen(stream))
		if c.link != nil {
			c.link.Detach()
			c.tiers.Detach()
		}
	}()
	err := c.queue.Serve(func(messages []*pb.Down) error { return stream.Send(&pb.LinkResponse{Messages: messages}) })
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// conversation is the node's side of one link. Anything malformed ends that link, and no other.
type conversation struct {
	public     *Public
	queue      *outbox.Queue[*pb.Down]
	helloTimer *time.Timer
	app        string
	link       *hub.Link
	tiers      *apps.Link
	forwarding errgroup.Group
}

func (c *conversation) listen(stream pb.LinkService_LinkServer) error {
	for {
		frame, err := stream.Recv()
		if err != nil {
			return err
		}
		messages := frame.GetMessages()
		if c.link == nil && len(messages) > 0 {
			if err := c.greet(messages[0].GetHello()); err != nil {
				return err
			}
			messages = messages[1:]
		}
		// Counts may overtake the frame's other messages: none of those must see less.
		if err := c.count(messages); err != nil {
			return invalid(err)
		}
		for _, message := range messages {
			if err := c.handle(message); err != nil {
				return invalid(err)
			}
		}
	}
}

func (c *conversation) greet(hello *pb.Hello) (err error) {
	if hello == nil {
		return errNoHello
	}
	c.helloTimer.Stop()
	if len(hello.GetClientName()) > maxClientName {
		return invalid(fmt.Errorf("the client's name is longer than %d bytes", maxClientName))
	}
	if err := c.public.cluster.Expects(hello.GetCluster(), hello.GetNodeId()); err != nil {
		return err
	}
	from, _ := peer.FromContext(c.queue.Context())
	c.app = hello.GetApp()
	if c.link, err = c.public.hub.Attach(hello, from.Addr.String(), c.queue); err != nil {
		return err
	}
	c.tiers = c.public.Apps.Attach(c.app, hello.GetClientName(), c.queue.Push)
	return nil
}

func (c *conversation) handle(message *pb.Up) error {
	switch body := message.GetBody().(type) {
	case *pb.Up_Ping:
		c.link.Ping(body.Ping)
	case *pb.Up_Invalidate:
		return c.invalidate(body.Invalidate)
	case *pb.Up_Applied:
		c.link.Applied(body.Applied)
	case *pb.Up_Offer:
		keys, err := wire.UnpackKeys(body.Offer)
		if err = errors.Join(err, wire.CheckKeys(keys)); err != nil {
			return err
		}
		c.link.Offer(keys)
	case *pb.Up_Tiers:
		return c.tiers.SetTiers(body.Tiers.GetTiers())
	case *pb.Up_Deleted:
		c.tiers.Deleted(body.Deleted)
	case *pb.Up_Demand:
		rates, err := wire.DecodeAmounts(body.Demand)
		if err != nil {
			return err
		}
		c.link.Demand(rates)
	}
	return nil
}

// reports are shared, so that an idle link keeps no buffer.
var reports = sync.Pool{New: func() any { return new([]detector.Access) }}

// count takes a frame's reports as one, so that the keys which they make hot share a message.
func (c *conversation) count(messages []*pb.Up) (err error) {
	buffer := reports.Get().(*[]detector.Access)
	defer reports.Put(buffer)
	report := (*buffer)[:0]
	for _, message := range messages {
		if report, err = wire.Unpack(message.GetReport(), report); err != nil {
			return err
		}
	}
	if len(report) > 0 {
		c.link.Count(report)
	}
	*buffer = report
	return nil
}

func (c *conversation) invalidate(request *pb.Invalidation) error {
	keys, prefixes := wire.Strings(request.GetKeys()), wire.Strings(request.GetPrefixes())
	if err := checkTargets(keys, prefixes); err != nil {
		return err
	}
	if proto.Size(request) > maxInvalidationBytes {
		return fmt.Errorf("an invalidation is larger than %d bytes", maxInvalidationBytes)
	}
	answer := func(dropped bool, err error) {
		outcome := &pb.Outcome{Id: request.GetId(), Error: status.Convert(err).Message(), Dropped: dropped && err != nil}
		c.queue.Push(&pb.Down{Body: &pb.Down_Outcome{Outcome: outcome}})
	}
	write := apps.Write{Keys: keys, Prefixes: prefixes, AddsRows: request.GetAddsRows()}
	view, self := c.public.cluster.State().View, c.public.cluster.ID()
	owned := len(prefixes) == 0 && !slices.ContainsFunc(keys, func(key string) bool { return view.Owner(key) != self })
	if owned && c.public.Apps.informed() && c.tiers.Plan(write).Empty() {
		if err := c.link.Invalidate(keys, nil, c.link, func() { answer(true, nil) }); err != nil {
			answer(false, err)
		}
		return nil
	}
	if !c.forwarding.TryGo(func() error {
		ctx, cancel := context.WithTimeout(c.queue.Context(), answerWithin)
		defer cancel()
		answer(c.spread(ctx, write, request.GetDropped()))
		return nil
	}) {
		answer(false, errors.New("too many of this client's invalidations are waiting for other nodes or for tiers"))
	}
	return nil
}

// spread takes a write to the tiers and then to the local copies, and says whether those are dropped.
func (c *conversation) spread(ctx context.Context, write apps.Write, retry bool) (dropped bool, err error) {
	if err := c.public.Apps.awaitPeers(ctx); err != nil {
		return false, err
	}
	undone := deleteFromTiers(ctx, c.tiers.Plan(write), retry)
	if undone != nil && retry {
		return true, undone
	}
	err = c.public.dropCopies(ctx, c.app, write.Keys, write.Prefixes)
	return err == nil, cmp.Or(undone, err)
}
