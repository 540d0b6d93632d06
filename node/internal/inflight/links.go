package inflight

import (
	"cmp"
	"context"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	maxFrameWeight = 32 << 20
	// A frame this small always waits for room, as a refusal would end its link.
	// It holds no more than the link itself does.
	smallFrame = 64 << 10
	// A frame this small, such as a ping, is not worth weighing: a link has only one at a time.
	tinyFrame = 128
)

// Links is the interceptor that passes the frames of SDK links through the gate.
func (g Gate) Links(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if info.FullMethod != pb.LinkService_Link_FullMethodName {
		return handler(server, stream)
	}
	sender, err := g.Identify(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	l := &link{ServerStream: stream, gate: g, app: sender.Account}
	context.AfterFunc(stream.Context(), l.releaseFrame)
	return handler(server, l)
}

// link holds the weight of each frame until the next is asked for, or the stream ends.
// To ask for the next also ends the use of a frame's reports and holds.
type link struct {
	grpc.ServerStream
	gate    Gate
	app     string
	release atomic.Pointer[func()]
	latest  *wire.Request // or nil
}

func (l *link) releaseFrame() {
	if release := l.release.Swap(nil); release != nil {
		(*release)()
	}
}

func (l *link) RecvMsg(into any) error {
	if l.releaseFrame(); l.latest != nil {
		l.latest.Release()
		l.latest = nil
	}
	if err := l.ServerStream.RecvMsg(&l.latest); err != nil {
		return err
	}
	frame := into.(*pb.LinkRequest)
	if len(l.latest.Encoded) > tinyFrame {
		if err := l.admit(weighProto(l.latest.Encoded, frame.ProtoReflect().Descriptor())); err != nil {
			return err
		}
	}
	if err := l.latest.Decode(frame); err != nil {
		return malformed(err)
	}
	if messages := frame.GetMessages(); len(messages) > 0 {
		l.app = cmp.Or(l.app, messages[0].GetHello().GetApp())
	}
	return nil
}

// admit waits until there is room for a frame.
func (l *link) admit(request Request) error {
	if request.weight > maxFrameWeight {
		return tooHeavy(request, maxFrameWeight)
	}
	holds := request.size
	if holds <= smallFrame {
		holds = 0
	}
	// An app's links have an account of their own, so that its calls never delay their pings.
	release, err := l.gate.reserve(l.Context(), l.gate.working, "links of "+l.app, holds, request.weight)
	if err != nil {
		return err
	}
	if l.release.Store(&release); l.Context().Err() != nil {
		l.releaseFrame()
	}
	return nil
}
