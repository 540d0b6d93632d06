package inflight

import (
	"cmp"
	"context"
	"sync/atomic"

	"google.golang.org/grpc"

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
type link struct {
	grpc.ServerStream
	gate    Gate
	app     string
	release atomic.Pointer[func()]
}

func (l *link) releaseFrame() {
	if release := l.release.Swap(nil); release != nil {
		(*release)()
	}
}

func (l *link) RecvMsg(into any) error {
	l.releaseFrame()
	frame, raw := into.(*pb.LinkRequest), &undecoded{}
	if err := l.ServerStream.RecvMsg(raw); err != nil {
		return err
	}
	if raw.Len() > tinyFrame {
		if err := l.admit(weighProto(raw.ReadOnlyData(), frame.ProtoReflect().Descriptor())); err != nil {
			return err
		}
	}
	err := raw.decode(frame)
	if messages := frame.GetMessages(); len(messages) > 0 {
		l.app = cmp.Or(l.app, messages[0].GetHello().GetApp())
	}
	return err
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
