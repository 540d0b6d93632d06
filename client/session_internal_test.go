package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestANodeThatFewClientsHaveReachedDoesNotShrinkTheFleet(t *testing.T) {
	c, err := New(Config{App: "shop", Standalone: true})
	require.NoError(t, err)
	defer c.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	tell := func(id string, clients uint32) uint32 {
		s := &session{id: id, view: &lease.View{}}
		c.fleet.nodes[id] = &node{session: s}
		require.NoError(t, c.apply(s, &pb.Down{Body: &pb.Down_Pace{Pace: &pb.Pace{Clients: clients}}}))
		return c.pace.Load().clients
	}
	lose := func(id string) uint32 {
		c.fleet.nodes[id].session = nil
		c.reroute()
		return c.pace.Load().clients
	}
	require.EqualValues(t, 100, tell("steady", 100))
	require.EqualValues(t, 100, tell("restarted", 1))
	require.EqualValues(t, 100, tell("restarted", 50))
	require.EqualValues(t, 60, tell("steady", 60))
	require.EqualValues(t, 50, lose("steady"))
	require.EqualValues(t, 50, lose("restarted"), "the last word stands")
}
