package api

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	helloTimeout  = 10 * time.Second
	maxClientName = 200
)

var errNoHello = status.Error(codes.InvalidArgument, "a link must open with a Hello")

// links is LinkService.
type links struct {
	pb.UnimplementedLinkServiceServer
	public *Public
}

func (s *links) Discover(_ context.Context, request *pb.DiscoverRequest) (*pb.DiscoverResponse, error) {
	if err := s.public.expects(request.GetProtocol(), request.GetCluster(), ""); err != nil {
		return nil, err
	}
	state, err := s.public.serving(request.GetApp())
	if err != nil {
		return nil, err
	}
	return &pb.DiscoverResponse{Cluster: s.public.cluster.Name(), Nodes: wire.EncodeEntries(state.View.Nodes), Protocol: wire.Protocol}, nil
}

// expects refuses a client of another version, or one that means another cluster or node.
func (p *Public) expects(protocol uint32, cluster, id string) error {
	if err := wire.CheckProtocol("client", protocol); err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	return p.cluster.Expects(cluster, id)
}

func (s *links) Link(stream pb.LinkService_LinkServer) error {
	c := &conversation{public: s.public, queue: outbox.New[*pb.Down](stream.Context())}
	c.answers.queue = c.queue
	c.deleting.SetLimit(maxDeleting)
	c.helloTimer = time.AfterFunc(helloTimeout, func() { c.queue.Close(errNoHello) })
	defer c.helloTimer.Stop()
	go func() {
		c.queue.Close(c.listen(stream))
		if c.link != nil {
			c.link.Detach()
			c.tiers.Detach()
		}
	}()
	// Only the return of this handler frees a listener that waits for a frame.
	<-c.queue.Context().Done()
	err := context.Cause(c.queue.Context())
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
	link       *hub.Link
	tiers      *apps.Link
	deleting   errgroup.Group
	answers    answers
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
			c.connect(stream)
			messages = messages[1:]
		}
		if c.queue.Batch(func() { err = c.takeIn(messages) }); err != nil {
			return invalid(err)
		}
	}
}

func (c *conversation) connect(stream pb.LinkService_LinkServer) {
	head := &pb.LinkResponse{}
	c.queue.Connect(stream.SendMsg, func() proto.Message {
		head.Invalidations = c.link.Invalidations()
		return head
	})
}

func (c *conversation) takeIn(messages []*pb.Up) (err error) {
	// Counts may overtake the frame's other messages: none of those must see less.
	if err := c.count(messages); err != nil {
		return err
	}
	c.answers.gather(func() {
		for i := 0; i < len(messages) && err == nil; i++ {
			err = c.handle(messages[i])
		}
	})
	return err
}

func (c *conversation) greet(hello *pb.Hello) (err error) {
	if hello == nil {
		return errNoHello
	}
	c.helloTimer.Stop()
	if err := checkClientName(hello.GetClientName()); err != nil {
		return err
	}
	if err := c.public.expects(hello.GetProtocol(), hello.GetCluster(), hello.GetNodeId()); err != nil {
		return err
	}
	from, _ := peer.FromContext(c.queue.Context())
	if c.link, err = c.public.hub.Attach(hello, from.Addr.String(), c.queue); err != nil {
		return err
	}
	c.tiers = c.public.Apps.Attach(hello.GetApp(), hello.GetClientName(), c.queue.Push)
	return nil
}

func checkClientName(name string) error {
	if len(name) > maxClientName {
		return invalid(fmt.Errorf("the client's name is longer than %d bytes", maxClientName))
	}
	return nil
}

func (c *conversation) handle(message *pb.Up) error {
	switch body := message.GetBody().(type) {
	case nil, *pb.Up_Report:
	case *pb.Up_Usage:
		report, err := wire.UnpackUsage(body.Usage)
		c.link.App().Use(c.link.Client(), report)
		return err
	case *pb.Up_Invalidate:
		return c.invalidate(body.Invalidate)
	case *pb.Up_Tiers:
		return c.tiers.SetTiers(body.Tiers.GetTiers())
	case *pb.Up_Deleted:
		c.tiers.Deleted(body.Deleted)
	default:
		return c.link.Handle(message)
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
		c.link.App().Count(c.link.Client(), report)
	}
	*buffer = report
	return nil
}
