package core

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func greeted(t *testing.T, messages ...*pb.Down) (*Core, error) {
	c := New(Config{App: "shop", Rules: detector.BuiltIn(), Clock: clock.New(), Tiers: func() *pb.Tiers { return nil }})
	return c, c.Open(t.Context(), &pb.Hello{NodeId: "node"}).Apply(&pb.LinkResponse{Messages: messages})
}

func TestANodeOfAnotherVersionIsRefusedByName(t *testing.T) {
	_, err := greeted(t, &pb.Down{Body: &pb.Down_View{View: &pb.View{}}})
	require.ErrorContains(t, err, "the node speaks version 1 of the link protocol, and version 2 is needed")
}

func TestRulesOfALaterReleaseAreTakenAsFarAsTheyAreKnown(t *testing.T) {
	withNewField := &pb.Rule{Prefix: "product:"}
	withNewField.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
	c, err := greeted(t,
		&pb.Down{Body: &pb.Down_View{View: &pb.View{Protocol: wire.Protocol}}},
		&pb.Down{Body: &pb.Down_Rules{Rules: &pb.RuleSet{Rules: []*pb.Rule{withNewField, {Prefix: "stock:", Mode: 99}}}}},
	)
	require.NoError(t, err)
	require.True(t, c.Cacheable("product:1"))
	require.Equal(t, detector.ModeObserve, c.Router.Routes().Rules.Match("stock:1").Mode)
}
