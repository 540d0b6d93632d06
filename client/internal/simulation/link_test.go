package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/nodetest/simulated"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

var errLinkLost = errors.New("the link was lost")

// connection is one link, with both its ends. Each end can outlive the other.
type connection struct {
	client   *client
	node     *node
	up, down pipe

	session fleet.Session // nil once the client has ended it
	heard   time.Duration
	pings   int
	answers map[uint64]func(error)
	lastID  uint64

	hubLink *simulated.Link // nil before the hello, and once the node has ended it
	queue   *outbox.Queue[*pb.Down]
}

func (c *client) dial(n *node) *connection {
	conn := &connection{
		client: c, node: n, up: pipe{from: c.process, to: n.process}, down: pipe{from: n.process, to: c.process},
		heard: c.Now(), answers: map[uint64]func(error){},
		session: c.core.Open(context.Background(), &pb.Hello{App: app, NodeId: n.id}),
	}
	conn.keepPinging()
	return conn
}

func (conn *connection) keepPinging() {
	conn.pings++
	round := conn.pings
	conn.client.After(conn.session.Link().Ping(), func() {
		if conn.session != nil && conn.pings == round {
			conn.keepPinging()
		}
	})
}

func (conn *connection) flushClient() {
	for frame := conn.session.Link().Next(); frame != nil; frame = conn.session.Link().Next() {
		conn.up.send(func() { conn.atNode(frame) })
	}
}

func (conn *connection) atNode(frame *pb.LinkRequest) {
	n := conn.node
	for _, message := range frame.GetMessages() {
		if hello := message.GetHello(); hello != nil {
			conn.queue = outbox.New[*pb.Down](context.Background())
			link, err := n.hub.Attach(hello, conn.client.host, conn.queue)
			if err != nil {
				conn.down.send(conn.endAtClient)
				return
			}
			conn.hubLink, n.links = link, append(n.links, conn)
		}
		if conn.hubLink == nil {
			return
		}
		conn.handle(message)
	}
}

func (conn *connection) handle(message *pb.Up) {
	a := conn.hubLink.App()
	switch body := message.GetBody().(type) {
	case *pb.Up_Report:
		report, err := wire.Unpack(body.Report, nil)
		if err != nil {
			panic(err)
		}
		a.Count(conn.hubLink.Client(), report)
	case *pb.Up_Invalidate:
		answer := func(err error) {
			outcome := &pb.Outcome{Id: body.Invalidate.GetId()}
			if err != nil {
				outcome.Error = err.Error()
			}
			conn.queue.Push(&pb.Down{Body: &pb.Down_Outcome{Outcome: outcome}})
		}
		if invalidation := simulated.ReadInvalidation(body.Invalidate); a.LeavesToPartner(invalidation) {
			answer(nil)
		} else {
			a.Invalidate(invalidation, conn.hubLink, answer)
		}
	default:
		if err := conn.hubLink.Handle(message); err != nil {
			panic(err)
		}
	}
}

func (conn *connection) flushNode() {
	if conn.hubLink == nil {
		return
	}
	if conn.queue.Context().Err() != nil {
		conn.endAtNode(true)
		return
	}
	for messages := conn.queue.Next(); len(messages) > 0; messages = conn.queue.Next() {
		frame := &pb.LinkResponse{Messages: messages, Invalidations: conn.hubLink.Invalidations()}
		conn.down.send(func() { conn.atClient(frame) })
	}
}

func (conn *connection) atClient(frame *pb.LinkResponse) {
	if conn.session == nil {
		return
	}
	conn.heard = conn.client.Now()
	if err := conn.session.Apply(frame); err != nil {
		panic(err)
	}
	for _, message := range frame.GetMessages() {
		switch body := message.GetBody().(type) {
		case *pb.Down_Term:
			conn.client.w.ledger.shortTerms++
			conn.keepPinging()
		case *pb.Down_Outcome:
			answer := conn.answers[body.Outcome.GetId()]
			if delete(conn.answers, body.Outcome.GetId()); body.Outcome.GetError() != "" {
				answer(errors.New(body.Outcome.GetError()))
			} else {
				answer(nil)
			}
		}
	}
}

// invalidate sends a node its part of the client's own invalidation.
func (conn *connection) invalidate(request *pb.Invalidation, answer func(error)) {
	conn.lastID++
	request.Id, conn.answers[conn.lastID] = conn.lastID, answer
	conn.session.Link().Send(&pb.Up{Body: &pb.Up_Invalidate{Invalidate: request}})
}

func (conn *connection) endAtNode(tellClient bool) {
	if conn.hubLink == nil {
		return
	}
	conn.queue.Close(errLinkLost)
	conn.client.disturbed = conn.client.w.now
	conn.hubLink.Detach()
	if conn.hubLink = nil; tellClient {
		conn.down.send(conn.endAtClient)
	}
}

func (conn *connection) endAtClient() {
	if conn.session == nil {
		return
	}
	conn.client.disturbed = conn.client.w.now
	conn.session.End()
	conn.session = nil
	for id := range conn.lastID + 1 {
		if answer := conn.answers[id]; answer != nil {
			answer(errLinkLost)
		}
	}
	conn.up.send(func() { conn.endAtNode(false) })
}

// reset loses what is on the way. The node learns of it at once, and the client only if it is told.
func (conn *connection) reset(tellClient bool) {
	conn.up.reset, conn.down.reset = true, true
	conn.node.step(func() { conn.endAtNode(false) })
	if tellClient {
		conn.client.step(conn.endAtClient)
	}
}
