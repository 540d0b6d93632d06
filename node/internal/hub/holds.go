package hub

import (
	"errors"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Invalidations returns the count that each frame to the client carries.
func (l *Link) Invalidations() uint64 { return l.app.invalidations.Load() }

// hold answers a client's holds, in order with the invalidations that they bring it.
func (l *Link) hold(request *pb.Holds) error {
	a := l.app
	if len(request.GetAsked()) != len(request.GetSince()) {
		return errors.New("each hold needs a count of invalidations")
	}
	a.directory.Release(l, request.GetReleased()...)
	if len(request.GetAsked()) == 0 {
		return nil
	}
	wasWide := a.directory.Wide(l)
	answer := &pb.HoldsAnswer{Refused: a.directory.Grant(l, request.GetAsked(), request.GetSince(), &a.own)}
	l.queue.Push(&pb.Down{Body: &pb.Down_Holds{Holds: answer}})
	if !wasWide && a.directory.Wide(l) {
		a.hub.config.Log.Warn("the app holds too many keys for the directory, so this client is told of every invalidation",
			"app", a.name, "client", l.name, "address", l.address)
	}
	return nil
}
