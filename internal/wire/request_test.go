package wire

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func FuzzARequestDecodesAsProtobufDoes(f *testing.F) {
	batch := &pb.Batch{Keys: []byte("abc"), Lengths: []uint32{1, 2}, Counts: []uint32{127, 128, math.MaxUint32}}
	addDamaged(f, encode(f, &pb.LinkRequest{Messages: []*pb.Up{
		{Body: &pb.Up_Holds{Holds: &pb.Holds{Asked: []uint64{1, math.MaxUint64}, Since: []uint64{0, 1 << 40}, Released: []uint64{7}}}},
		{Body: &pb.Up_Report{Report: batch}},
		{},
		{Body: &pb.Up_Offer{Offer: PackKeys([]string{"e"})}},
		{Body: &pb.Up_Ping{Ping: &pb.Ping{Sent: 1}}},
		{Body: &pb.Up_Report{}},
		{Body: &pb.Up_Report{Report: &pb.Batch{Keys: []byte("d"), Lengths: []uint32{1}, Counts: []uint32{3}}}},
	}}))
	f.Add(field(messagesField, field(reportField, slices.Repeat(encode(f, batch), 2)))) // lists in two pieces
	f.Add(field(messagesField, slices.Repeat(field(reportField, encode(f, batch)), 2))) // two bodies
	f.Add(field(messagesField, field(holdsField, field(askedField, []byte("7 bytes")))))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		got, want := &pb.LinkRequest{}, &pb.LinkRequest{}
		request := ReadRequest(inHalves(encoded))
		defer request.Release()
		err := request.Decode(got)
		if proto.Unmarshal(encoded, want) != nil {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.True(t, proto.Equal(want, got), "got %v, want %v", got, want)

		clear(request.Encoded)
		for i, message := range got.GetMessages() {
			lent := message.GetReport() != nil || message.GetHolds() != nil
			require.True(t, lent || proto.Equal(want.GetMessages()[i], message), "%v cannot be kept", message)
		}
	})
}
