package rig

import (
	"iter"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// BatchSize is the entries in one report, and in one pipeline to Redis.
const BatchSize = 1000

// Link speaks the SDK's protocol with no SDK in between, which would sum the entries.
type Link struct {
	rig    *Rig
	stream pb.LinkService_LinkClient
	pongs  chan int64
	pings  int64
	pinged time.Time
}

// OpenLink opens a link. A node ends one that goes unused for some seconds.
func (r *Rig) OpenLink(address string) *Link {
	stream, err := pb.NewLinkServiceClient(r.Dial(address)).Link(r.ctx)
	require.NoError(r, err)
	l := &Link{rig: r, stream: stream, pongs: make(chan int64, 1024)}
	go func() { // until the connection closes
		defer close(l.pongs)
		for frame, err := stream.Recv(); err == nil; frame, err = stream.Recv() {
			for _, message := range frame.GetMessages() {
				if pong := message.GetPong(); pong > 0 {
					l.pongs <- pong
				}
			}
		}
	}()
	l.send(&pb.Up{Body: &pb.Up_Hello{Hello: &pb.Hello{App: App, Protocol: wire.Protocol}}})
	l.Sync()
	return l
}

func (l *Link) send(messages ...*pb.Up) {
	require.NoError(l.rig, l.stream.Send(&pb.LinkRequest{Messages: messages}))
}

func (l *Link) ping() {
	l.pings, l.pinged = l.pings+1, time.Now()
	l.send(&pb.Up{Body: &pb.Up_Ping{Ping: &pb.Ping{Sent: l.pings}}})
}

// Report sends reports in one frame.
func (l *Link) Report(batches ...*pb.Batch) {
	var messages []*pb.Up
	for _, batch := range batches {
		messages = append(messages, &pb.Up{Body: &pb.Up_Report{Report: batch}})
	}
	l.send(messages...)
	if time.Since(l.pinged) > time.Second {
		l.ping()
	}
}

// Sync waits until the other side has taken in all that was sent.
func (l *Link) Sync() {
	l.ping()
	for pong := range l.pongs {
		if pong == l.pings {
			return
		}
	}
	l.rig.Fatalf("the link ended")
}

// Feed reports one read for each number, and waits until all are counted.
func (r *Rig) Feed(address string, ids iter.Seq[int]) {
	r.Within(func() {
		link, batch := r.OpenLink(address), &pb.Batch{}
		for id := range ids {
			batch.Keys, batch.Lengths, batch.Counts = keys.Append(batch.Keys, id), append(batch.Lengths, keys.Len), append(batch.Counts, 1)
			if len(batch.Counts) == BatchSize {
				link.Report(batch) // which encodes it, so its memory is free again
				batch.Keys, batch.Lengths, batch.Counts = batch.Keys[:0], batch.Lengths[:0], batch.Counts[:0]
			}
		}
		link.Report(batch)
		link.Sync()
	})
}
