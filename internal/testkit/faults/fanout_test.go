//go:build linux

package faults

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestColdInvalidationsReachNoOtherClient(t *testing.T) {
	requireEnabled(t)
	t.Parallel()
	c := newCluster(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	writer, err := client.New(client.Config{App: app, Nodes: []string{c.nodes[0].address()}})
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, writer.WaitReady(ctx))

	bystander := each(c.nodes, func(n *node) pb.LinkService_LinkClient {
		link, err := pb.NewLinkServiceClient(n.conn).Link(ctx)
		require.NoError(t, err)
		send(t, link, &pb.Up{Body: &pb.Up_Hello{Hello: &pb.Hello{App: app, Protocol: wire.Protocol}}})
		return link
	})
	heard(t, bystander) // the view and the rules

	for keys := range slices.Chunk(cold.keys(), 10) {
		for _, key := range keys {
			require.NoError(t, writer.Invalidate(ctx, key))
		}
		require.Empty(t, heard(t, bystander))
	}

	// The same ear does hear of a hot key.
	_, err = c.nodes[0].api.Pin(ctx, &pb.PinRequest{App: app, Keys: []string{"pinned"}})
	require.NoError(t, err)
	await(t, "the key is hot", func(context.Context) bool { return len(heard(t, bystander)) == 0 && writer.IsHot("pinned") })
	invalidated := make(chan error, 1)
	go func() { invalidated <- writer.Invalidate(ctx, "pinned") }()
	await(t, "the bystander hears of it", func(context.Context) bool {
		return slices.ContainsFunc(heard(t, bystander), func(message *pb.Down) bool { return message.GetInvalidate() != nil })
	})
	require.NoError(t, <-invalidated)
	t.Logf("%d invalidations of cold keys sent another client no message", cold.count)
}

// heard returns all that the nodes have queued on the links since the last call.
// It leaves out the pace, which follows the number of clients.
func heard(t *testing.T, links []pb.LinkService_LinkClient) (messages []*pb.Down) {
	for _, link := range links {
		send(t, link, &pb.Up{Body: &pb.Up_Ping{Ping: &pb.Ping{Sent: 1}}})
		for answered := false; !answered; {
			frame, err := link.Recv()
			require.NoError(t, err)
			for _, message := range frame.GetMessages() {
				if message.GetPong() != 0 {
					answered = true
				} else if message.GetPace() == nil {
					messages = append(messages, message)
				}
			}
		}
	}
	return messages
}

func send(t *testing.T, link pb.LinkService_LinkClient, message *pb.Up) {
	require.NoError(t, link.Send(&pb.LinkRequest{Messages: []*pb.Up{message}}))
}
