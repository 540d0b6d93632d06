package main

import (
	"context"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const channel = "hot"

// broadcast is a running server with its receivers.
type broadcast struct {
	server rig.Process
	// send sends each key as a message of its own, all in one write.
	send func(names ...string)
	// rest waits until the keys sent so far cause no more work.
	rest func()
}

func startSDKBroadcast(b *bench, a *arrivals) broadcast {
	cluster := b.StartCluster(1, fanoutRules)
	clients := cluster.Clients(a.receivers)
	a.watch(b, clients)
	link := b.OpenLink(cluster.Nodes[0].GRPC)
	return broadcast{
		server: cluster.Nodes[0].Process,
		send: func(names ...string) {
			var reports []*pb.Batch
			for i, key := range names {
				reports = append(reports, &pb.Batch{})
				wire.Append(reports[i], key, detector.DefaultThreshold)
			}
			link.Report(reports...)
		},
		rest: func() {
			for _, sdk := range clients {
				b.Await("the keys to cool", func() bool { return sdk.Stats().HotKeys == 0 })
			}
		},
	}
}

func redisBroadcast(subscribe func(*bench, *rig.Redis, *arrivals)) func(*bench, *arrivals) broadcast {
	return func(b *bench, a *arrivals) broadcast {
		server := b.StartRedis()
		subscribe(b, server, a)
		b.Await("the subscribers", func() bool {
			return server.Admin.PubSubNumSub(b.Context(), channel).Val()[channel] == int64(a.receivers)
		})
		publisher := server.Rueidis(0)
		return broadcast{server: server.Process, rest: func() {}, send: func(names ...string) {
			var commands rueidis.Commands
			for _, key := range names {
				commands = append(commands, publisher.B().Publish().Channel(channel).Message(key).Build())
			}
			require.NoError(b, rig.Pipeline(b.Context(), publisher, commands))
		}}
	}
}

func subscribeGoRedis(b *bench, server *rig.Redis, a *arrivals) {
	for range a.receivers {
		subscription := server.Admin.Subscribe(b.Context(), channel) // on a connection of its own
		b.Go(func(ctx context.Context) {
			for received, err := subscription.Receive(ctx); err == nil; received, err = subscription.Receive(ctx) {
				if message, ok := received.(*redis.Message); ok {
					a.note(message.Payload)
				}
			}
		})
		b.Cleanup(func() { _ = subscription.Close() })
	}
}

func subscribeRueidis(b *bench, server *rig.Redis, a *arrivals) {
	c := server.Rueidis(0)
	for range a.receivers {
		connection, _ := c.Dedicate()
		b.Cleanup(connection.Close)
		// Hooks run on the connection's own goroutine, which is the fastest way that rueidis has.
		connection.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(message rueidis.PubSubMessage) { a.note(message.Message) }})
		require.NoError(b, connection.Do(b.Context(), connection.B().Subscribe().Channel(channel).Build()).Error())
	}
}
