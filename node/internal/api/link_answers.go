package api

import (
	"sync"

	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/outbox"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// answers tells a client the outcomes of its invalidations. It is safe for concurrent use.
type answers struct {
	queue *outbox.Queue[*pb.Down]

	mu        sync.Mutex
	gathering bool
	confirmed []uint64
}

// gather has the invalidations that are confirmed while work runs share one message.
func (a *answers) gather(work func()) {
	a.mu.Lock()
	a.gathering = true
	a.mu.Unlock()
	work()
	a.mu.Lock()
	ids := a.confirmed
	a.gathering, a.confirmed = false, nil
	a.mu.Unlock()
	if len(ids) > 0 {
		a.send(&pb.Outcome{Id: ids[0], Also: ids[1:]})
	}
}

// give answers one invalidation. tierErr says that clients have dropped their copies, and only a tier failed.
func (a *answers) give(id uint64, tierErr, err error) {
	switch {
	case err != nil:
		a.send(&pb.Outcome{Id: id, Error: status.Convert(err).Message()})
	case tierErr != nil:
		a.send(&pb.Outcome{Id: id, Error: status.Convert(tierErr).Message(), Dropped: true})
	case !a.join(id):
		a.send(&pb.Outcome{Id: id})
	}
}

func (a *answers) join(id uint64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.gathering {
		a.confirmed = append(a.confirmed, id)
	}
	return a.gathering
}

func (a *answers) send(outcome *pb.Outcome) {
	a.queue.Send(&pb.Down{Body: &pb.Down_Outcome{Outcome: outcome}})
}
