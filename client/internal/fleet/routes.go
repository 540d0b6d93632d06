package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// Routes is all that follows from what the linked nodes have said. It never changes.
type Routes struct {
	View   *lease.View
	Owners []Route // as View.Owners
	Links  []*Link // that have delivered their hot set, by id
	Rules  *detector.Rules
	Pace   Pace
	// Roster has the nodes of all views together.
	Roster []lease.Entry
	// Ready says that the client is linked to all live nodes, and that they agree.
	Ready bool

	lastLinked time.Duration // when the client last had any link
	lastLoss   time.Duration // when it last lost one
}

// Route is the way to one owner.
type Route struct {
	Link *Link // nil while there is none
	// Since is when it was last linked or lost.
	Since time.Duration
	Run   Run
}

// Run names one run of a node, which remembers the keys that it announced.
type Run struct {
	id         string
	generation uint64
}

// Pace is how the nodes want this client to report. pb.Pace explains the fields.
type Pace struct {
	Clients            uint32
	Interval, EarlyGap time.Duration
	EarlyShare         float64
	Awaited            []uint64
}

// PaceOf returns what a node's message says.
func PaceOf(m *pb.Pace) Pace {
	return Pace{max(1, m.GetClients()), m.GetInterval().AsDuration(), m.GetEarlyGap().AsDuration(), m.GetEarlyShare(), m.GetAwaited()}
}

// To returns the way to a key's owner.
func (r *Routes) To(key string) Route {
	if len(r.Owners) == 0 {
		return Route{Since: r.lastLinked}
	}
	return r.Owners[r.View.Table.Owner(ring.Hash(key))]
}

// Sync returns nil once each linked node has taken in all that was sent to it.
func (r *Routes) Sync(ctx context.Context) (err error) {
	waits := make([]func(context.Context) error, len(r.Links))
	for i, link := range r.Links {
		waits[i] = link.sync()
	}
	for _, wait := range waits {
		err = errors.Join(err, wait(ctx))
	}
	return err
}

func (r *Routes) link(id string) *Link {
	for _, link := range r.Links {
		if link.ID == id {
			return link
		}
	}
	return nil
}
