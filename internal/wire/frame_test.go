package wire

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func FuzzAFrameDecodesAsProtobufDoes(f *testing.F) {
	snapshot := PackKeys([]string{"a", string(make([]byte, 130))})
	snapshot.Pinned, snapshot.Rates = true, []float32{1, 2}
	hot, cooled := &pb.Down{Body: &pb.Down_Hot{Hot: snapshot}}, &pb.Down{Body: &pb.Down_Cooled{Cooled: PackKeys([]string{"b"})}}
	for _, messages := range [][]*pb.Down{
		{hot, {Body: &pb.Down_Pong{Pong: 3}}, cooled},
		{cooled, {}, {Body: &pb.Down_Hot{}}, hot, {Body: &pb.Down_Delete{Delete: &pb.Deletion{Keys: Bytes([]string{"c"})}}}},
	} {
		addDamaged(f, encode(f, &pb.LinkResponse{Messages: messages, Invalidations: 7}))
	}
	f.Add(field(messagesField, field(hotField, slices.Repeat(encode(f, snapshot), 2)))) // lists in two pieces
	f.Add(field(messagesField, slices.Concat(encode(f, hot), encode(f, cooled))))       // two bodies
	f.Fuzz(func(t *testing.T, encoded []byte) {
		want := &pb.LinkResponse{}
		frame, err := DecodeFrame(inHalves(encoded))
		defer frame.Release()
		if proto.Unmarshal(encoded, want) != nil {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.True(t, proto.Equal(want, &frame.LinkResponse), "got %v, want %v", &frame.LinkResponse, want)

		clear(frame.encoded)
		for i, message := range frame.GetMessages() {
			lent := message.GetHot() != nil || message.GetCooled() != nil
			require.True(t, lent || proto.Equal(want.GetMessages()[i], message), "%v cannot be kept", message)
		}
	})
}
