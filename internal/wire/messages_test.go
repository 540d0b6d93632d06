package wire

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

func overTheWire[M proto.Message](t *testing.T, sent M) M {
	t.Helper()
	encoded, err := proto.Marshal(sent)
	require.NoError(t, err)
	received := sent.ProtoReflect().New().Interface()
	require.NoError(t, proto.Unmarshal(encoded, received))
	return received.(M)
}

func TestRulesSurviveTheWire(t *testing.T) {
	rules, err := detector.Compile([]detector.Rule{
		{},
		{Key: "\xff", Threshold: 5, Window: time.Minute, Hold: time.Hour, Mode: detector.ModeObserve},
		{Prefix: "\xfe", Mode: detector.ModeIgnore},
		{Prefix: "api:", Limit: detector.Limit{Count: 100, Per: time.Minute, Burst: 7}},
	})
	require.NoError(t, err)
	encoded := EncodeRules(rules)
	for i, mode := range []pb.Mode{pb.Mode_MODE_CACHE, pb.Mode_MODE_OBSERVE, pb.Mode_MODE_IGNORE, pb.Mode_MODE_CACHE} {
		encoded[i] = overTheWire(t, encoded[i])
		require.Equal(t, mode, encoded[i].GetMode())
	}
	decoded, err := DecodeRules(encoded)
	require.NoError(t, err)
	require.Equal(t, rules.List(), decoded.List())
}

func TestAWrongRuleIsNotTakenForADefault(t *testing.T) {
	for field, wrong := range map[string][]*pb.Rule{
		"threshold": {{Threshold: proto.Uint32(0)}},
		"window":    {{Window: durationpb.New(0)}, {Window: &durationpb.Duration{Seconds: math.MaxInt64}}},
		"hold":      {{Hold: durationpb.New(0)}},
		"limit":     {{Limit: &pb.Limit{}}, {Limit: &pb.Limit{Count: 5, Per: durationpb.New(0)}}},
		"mode":      {{Mode: -1}, {Mode: 257}},
		"key":       {{Key: "a", KeyBytes: []byte("b")}},
		"prefix":    {{Prefix: "a", PrefixBytes: []byte("b")}},
	} {
		for _, rule := range wrong {
			_, err := DecodeRules([]*pb.Rule{{Key: "fine"}, overTheWire(t, rule)})
			require.ErrorContains(t, err, "rule 2: "+field+": ", "%v", rule)
		}
	}
}

func TestRostersAndViewsSurviveTheWire(t *testing.T) {
	roster := lease.Roster{
		"1": {ID: "1", Name: "a", Generation: 3, Address: "a:1", GossipAddress: "a:2"},
		"2": {ID: "2", Name: "b", Generation: 1, Retired: true},
		"3": {ID: "3", Name: "b", Generation: 1},
	}
	require.Equal(t, roster, DecodeRoster(EncodeEntries(roster.Entries())))
	for _, alive := range []bool{true, false} {
		view := lease.NewView(roster, func(string) bool { return alive }, ring.Place)
		decoded, err := DecodeView(overTheWire(t, EncodeView(view)))
		require.NoError(t, err)
		require.True(t, view.Equal(decoded))
	}
}

func TestAViewWhoseTableDoesNotFitIsRefused(t *testing.T) {
	for _, view := range []*pb.View{
		{Owners: []string{"1"}},
		{Owners: []string{"1"}, Partitions: []uint32{0}},
		{Owners: []string{"1"}, Partitions: ring.Place([]string{"a", "b"})},
	} {
		_, err := DecodeView(view)
		require.ErrorContains(t, err, "malformed view")
	}
}
