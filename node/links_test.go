package node_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// rawLink is a client that does only what the test tells it to.
type rawLink struct{ pb.LinkService_LinkClient }

func openLink(t *testing.T, address, app string) rawLink {
	t.Helper()
	stream, err := pb.NewLinkServiceClient(dialNode(t, address)).Link(bounded(t))
	require.NoError(t, err)
	link := rawLink{stream}
	link.send(&pb.Up{Body: &pb.Up_Hello{Hello: &pb.Hello{App: app, Protocol: wire.Protocol}}})
	return link
}

func (l rawLink) send(message *pb.Up) { _ = l.Send(&pb.LinkRequest{Messages: []*pb.Up{message}}) }

func (l rawLink) ping() { l.send(&pb.Up{Body: &pb.Up_Ping{Ping: &pb.Ping{Sent: 1}}}) }

func (l rawLink) hold(key string) {
	l.send(&pb.Up{Body: &pb.Up_Holds{Holds: &pb.Holds{Asked: []uint64{ring.Hash(key)}, Since: []uint64{math.MaxUint64}}}})
}

// catchUp returns all that the node had queued.
func (l rawLink) catchUp() (messages []*pb.Down, err error) {
	l.ping()
	for !slices.ContainsFunc(messages, func(m *pb.Down) bool { return m.GetPong() == 1 }) {
		frame, err := l.Recv()
		if err != nil {
			return nil, err
		}
		messages = append(messages, frame.GetMessages()...)
	}
	return messages, nil
}

func sdkClient(t *testing.T, nodes ...string) *client.Client {
	t.Helper()
	c, err := client.New(client.Config{App: app, Nodes: nodes})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.WaitReady(bounded(t)))
	return c
}

func TestAMalformedMessageEndsOnlyItsOwnLink(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, hourly(1))
	bystander := openLink(t, cluster.Addrs()[0], app)
	for want, message := range map[string]*pb.Up{
		"runs past the end":   {Body: &pb.Up_Report{Report: &pb.Batch{Keys: []byte("ab"), Lengths: []uint32{1, 5}, Counts: []uint32{1, 1}}}},
		"the key is empty":    {Body: &pb.Up_Offer{Offer: &pb.Keys{Lengths: []uint32{0}}}},
		"malformed list":      {Body: &pb.Up_Offer{Offer: &pb.Keys{Lengths: []uint32{1}}}},
		"longer than 200":     {Body: &pb.Up_Tiers{Tiers: &pb.Tiers{Tiers: []*pb.Tier{{Store: strings.Repeat("s", 201)}}}}},
		"needs a count":       {Body: &pb.Up_Holds{Holds: &pb.Holds{Asked: []uint64{1}}}},
		"no key or prefix":    {Body: &pb.Up_Invalidate{Invalidate: &pb.Invalidation{}}},
		"1 keys but 0 number": {Body: &pb.Up_Demand{Demand: &pb.Amounts{Keys: [][]byte{{1}}}}},
	} {
		link := openLink(t, cluster.Addrs()[0], app)
		link.send(message)
		_, err := link.catchUp()
		requireStatus(t, err, codes.InvalidArgument, want)
	}
	_, err := bystander.catchUp()
	require.NoError(t, err)
	require.Empty(t, hotCounts(t, cluster.API(0)))
}

func TestAClientOfAnotherVersionIsRefusedByName(t *testing.T) {
	t.Parallel()
	service := pb.NewLinkServiceClient(dialNode(t, nodetest.Start(t, 1).Addrs()[0]))
	_, err := service.Discover(bounded(t), &pb.DiscoverRequest{App: app})
	requireStatus(t, err, codes.FailedPrecondition, "client speaks version 1 of the link protocol, and version 2 is needed")
	stream, err := service.Link(bounded(t))
	require.NoError(t, err)
	rawLink{stream}.send(&pb.Up{Body: &pb.Up_Hello{Hello: &pb.Hello{App: app, Protocol: 3}}})
	_, err = stream.Recv()
	requireStatus(t, err, codes.FailedPrecondition, "client speaks version 3")
}

func TestAnInvalidationReachesOnlyTheHoldersOfItsKey(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3, hourly(1))
	writer := sdkClient(t, cluster.Addrs()...)
	var links []rawLink
	for _, address := range cluster.Addrs() {
		links = append(links, openLink(t, address, app))
	}
	pushed := func() (invalidations int) {
		for _, link := range links {
			messages, err := link.catchUp()
			require.NoError(t, err)
			for _, message := range messages {
				if id := message.GetInvalidate().GetId(); id > 0 {
					invalidations++
					link.send(&pb.Up{Body: &pb.Up_Applied{Applied: id}})
				}
			}
		}
		return invalidations
	}
	pushed()
	require.NoError(t, writer.Invalidate(t.Context(), keyRange(50, 1)...))
	_, err := cluster.API(0).Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Keys: keyRange(50, 1)})
	require.NoError(t, err)
	require.Zero(t, pushed())

	report(t, cluster.API(0), 1, "7")
	require.NoError(t, writer.Invalidate(t.Context(), "7"))
	require.Zero(t, pushed(), "being hot changes nothing")

	for _, link := range links {
		link.hold("7")
	}
	pushed()
	confirmed := make(chan error, 1)
	go func() { confirmed <- writer.Invalidate(t.Context(), keyRange(50, 1)...) }()
	eventually(t, "a held key's invalidation is pushed", func() bool { return pushed() > 0 })
	require.NoError(t, <-confirmed)
}

func TestStalledReadersAreDroppedAndHoldUpNobody(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, hourly(1))
	address, api := cluster.Addrs()[0], cluster.API(0)
	healthy, stalled := sdkClient(t, address), openLink(t, address, app)
	_, err := stalled.catchUp()
	require.NoError(t, err)
	watcher, err := pb.NewHotKeyServiceClient(dialNode(t, address)).Watch(bounded(t), &pb.WatchRequest{App: app})
	require.NoError(t, err)
	_, err = watcher.Recv()
	require.NoError(t, err)

	keys := keyRange(1500, 4000) // more than one message can carry
	for page := range slices.Chunk(keys, 500) {
		report(t, api, 1, page...)
	}
	eventually(t, "the healthy client gets every key", func() bool { return healthy.Stats().HotKeys == len(keys) })
	eventually(t, "the stalled one is dropped, though its pings arrive", func() bool {
		stalled.ping()
		clients, _ := api.ListClients(t.Context(), &pb.ListClientsRequest{App: app})
		return len(clients.GetClients()) == 1 && clients.GetClients()[0].GetName() != ""
	})
	require.Equal(t, len(keys), sdkClient(t, address).Stats().HotKeys, "a client comes back to a snapshot")

	// Each of these queues 6 MB more for the watcher.
	for range 12 {
		_, err = api.Invalidate(t.Context(), &pb.InvalidateRequest{App: app, Prefixes: []string{""}})
		require.NoError(t, err)
	}
	for err == nil {
		_, err = watcher.Recv()
	}
	requireStatus(t, err, codes.ResourceExhausted, "fell too far behind")
}

func TestCloseDoesNotWaitForIdleStreams(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 2)
	c := sdkClient(t, cluster.Addrs()[0])
	watcher, err := cluster.API(0).Watch(t.Context(), &pb.WatchRequest{App: app})
	require.NoError(t, err)
	_, err = watcher.Recv()
	require.NoError(t, err)
	_, err = pb.NewLinkServiceClient(dialNode(t, cluster.Addrs()[0])).Link(t.Context())
	require.NoError(t, err)

	cluster.Stop(0)
	for err == nil {
		_, err = watcher.Recv()
	}
	requireStatus(t, err, codes.Unavailable, "stopping")
	eventually(t, "the client moves", func() bool { return c.Stats().Leased && c.Stats().Links == 1 })
}
