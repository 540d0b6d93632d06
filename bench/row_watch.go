package main

import (
	"context"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// watchCosts are the microseconds that one size of the row takes for each unit of its work.
type watchCosts struct{ rpcStart, sdkStart, event report.Series }

// watchRow times Watch at a usual size and at ten times that. The usual size is the floor.
func watchRow(b *bench) {
	const factor = 10
	hot, watchers := size(b, 900, 10), size(b, 50, 2)
	var usual, large watchCosts
	b.interleave(
		func(int) { usual.measure(b, hot, watchers) },
		func(int) { large.measure(b, factor*hot, factor*watchers) },
	)
	compare := func(work string, usualSize int, of func(*watchCosts) report.Series) {
		b.Compare(report.Line{
			Work: fmt.Sprintf(work, report.Count(factor*usualSize)), Unit: "µs", Ours: of(&large).Median(),
			Peer: "itself with " + report.Count(usualSize), Theirs: of(&usual).Median(), Target: report.AtMostTimes(1.5),
		})
	}
	compare("The `Watch` RPC starts, for each of %s hot keys", hot, func(c *watchCosts) report.Series { return c.rpcStart })
	compare("`Client.Watch` starts, for each of %s hot keys", hot, func(c *watchCosts) report.Series { return c.sdkStart })
	compare("Node CPU for an event to each of %s `Watch` streams", watchers, func(c *watchCosts) report.Series { return c.event })
}

func (c *watchCosts) measure(b *bench, hot, watchers int) {
	cluster := b.StartCluster(1, longRule)
	node, changes := cluster.Nodes[0], stream{group: 10, groups: size(b, 50, 2)}
	events := changes.group * changes.groups
	b.Within(func() {
		a := newArrivals(0, events, watchers)
		for range watchers {
			watch := openWatch(b, node)
			b.Go(func(context.Context) {
				for event, err := watch.Recv(); err == nil; event, err = watch.Recv() {
					a.note(wire.Key(event))
				}
			})
			b.Cleanup(watch.close)
		}
		b.Profile(func() {
			c.event.AddTime(node.CPUDuring(func() { changes.send(b, cluster.Heat, a, 0) }), time.Duration(events*watchers)*time.Microsecond)
		})
	})

	hot = max(hot, events)
	cluster.Heat(namesFrom(0, hot)...)
	sdk, perKey := cluster.Clients(1)[0], time.Duration(hot)*time.Microsecond
	for range size(b, 5, 1) {
		start := time.Now()
		watch := openWatch(b, node)
		c.rpcStart.AddTime(time.Since(start), perKey)
		watch.close()
		require.Equal(b, hot, watch.hot)

		start, seen := time.Now(), 0
		for range sdk.Watch(b.Context()) {
			if seen++; seen == hot {
				break
			}
		}
		c.sdkStart.AddTime(time.Since(start), perKey)
	}
}

// syncedWatch is a Watch stream that has delivered the hot set.
type syncedWatch struct {
	pb.HotKeyService_WatchClient
	hot   int
	close func()
}

// openWatch opens a stream on a connection of its own.
func openWatch(b *bench, node *rig.Node) (w syncedWatch) {
	conn := b.Dial(node.GRPC)
	stream, err := pb.NewHotKeyServiceClient(conn).Watch(b.Context(), &pb.WatchRequest{App: rig.App})
	require.NoError(b, err)
	for w = (syncedWatch{stream, 0, func() { _ = conn.Close() }}); ; w.hot++ {
		event, err := stream.Recv()
		if require.NoError(b, err); event.GetType() == pb.EventType_EVENT_TYPE_SYNCED {
			return w
		}
	}
}
