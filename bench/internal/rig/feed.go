package rig

import (
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// BatchSize is the entries in one report, and in one pipeline to Redis.
const BatchSize = 1000

// Link speaks the SDK's protocol with no SDK in between, which would sum the entries.
type Link struct {
	rig     *Rig
	stream  pb.LinkService_LinkClient
	pongs   chan int64
	pings   int64
	pinged  time.Time
	refused atomic.Int64 // holds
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
				l.refused.Add(int64(len(message.GetHolds().GetRefused())))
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
	l.sendAlive(messages...)
}

// sendAlive sends a frame, and a ping if one is due.
func (l *Link) sendAlive(messages ...*pb.Up) {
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
		link := r.OpenLink(address)
		for batch := range batches(ids) {
			link.Report(batch)
		}
		link.Sync()
	})
}

// FeedHolding is Feed by a client that misses every key, and has room for so many. It
// asks for a hold on each, and releases the oldest. The link stays open.
func (r *Rig) FeedHolding(address string, ids iter.Seq[int], room int) {
	link := r.OpenLink(address)
	var held []uint64
	for batch := range batches(ids) {
		holds := &pb.Holds{Since: make([]uint64, len(batch.Counts))}
		for key := range slices.Chunk(batch.Keys, keys.Len) {
			holds.Asked = append(holds.Asked, ring.Hash(string(key)))
		}
		held = append(held, holds.Asked...)
		excess := max(0, len(held)-room)
		holds.Released, held = held[:excess], held[excess:]
		link.sendAlive(&pb.Up{Body: &pb.Up_Holds{Holds: holds}}, &pb.Up{Body: &pb.Up_Report{Report: batch}})
	}
	link.Sync()
	require.Zero(r, link.refused.Load(), "holds that were refused")
}

// batches yields reports of one read for each number. Each reuses the memory of the last.
func batches(ids iter.Seq[int]) iter.Seq[*pb.Batch] {
	return func(yield func(*pb.Batch) bool) {
		batch := &pb.Batch{}
		for id := range ids {
			if len(batch.Counts) == BatchSize {
				if !yield(batch) {
					return
				}
				batch.Keys, batch.Lengths, batch.Counts = batch.Keys[:0], batch.Lengths[:0], batch.Counts[:0]
			}
			batch.Keys, batch.Lengths, batch.Counts = keys.Append(batch.Keys, id), append(batch.Lengths, keys.Len), append(batch.Counts, 1)
		}
		yield(batch)
	}
}
