package wire

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func FuzzAFrameDecodesAsProtobufDoes(f *testing.F) {
	snapshot := PackKeys([]string{"a", string(make([]byte, 300))})
	snapshot.Pinned, snapshot.Rates = true, []float32{1, 2}
	hot, cooled := &pb.Down{Body: &pb.Down_Hot{Hot: snapshot}}, &pb.Down{Body: &pb.Down_Cooled{Cooled: PackKeys([]string{"b"})}}
	for _, messages := range [][]*pb.Down{
		{hot, {Body: &pb.Down_Pong{Pong: 3}}, cooled},
		{cooled, {}, {Body: &pb.Down_Hot{}}, hot, {Body: &pb.Down_Rules{}}},
	} {
		encoded, err := proto.Marshal(&pb.LinkResponse{Messages: messages, Invalidations: 7})
		require.NoError(f, err)
		f.Add(encoded)
		f.Add(encoded[:len(encoded)/2])
	}
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		want, half := &pb.LinkResponse{}, len(encoded)/2
		frame, err := DecodeFrame(mem.BufferSlice{mem.SliceBuffer(encoded[:half]), mem.SliceBuffer(encoded[half:])})
		defer frame.Release()
		if proto.Unmarshal(encoded, want) != nil {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.True(t, proto.Equal(want, &frame.LinkResponse), "got %v, want %v", &frame.LinkResponse, want)
	})
}
