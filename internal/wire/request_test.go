package wire

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func FuzzARequestDecodesAsProtobufDoes(f *testing.F) {
	encode := func(message proto.Message) []byte {
		encoded, err := proto.Marshal(message)
		require.NoError(f, err)
		return encoded
	}
	batch := &pb.Batch{Keys: []byte("abc"), Lengths: []uint32{1, 2}, Counts: []uint32{127, 128, math.MaxUint32}}
	encoded := encode(&pb.LinkRequest{Messages: []*pb.Up{
		{Body: &pb.Up_Holds{Holds: &pb.Holds{Asked: []uint64{1, math.MaxUint64}, Since: []uint64{0, 1 << 40}, Released: []uint64{7}}}},
		{Body: &pb.Up_Report{Report: batch}},
		{},
		{Body: &pb.Up_Ping{Ping: &pb.Ping{Sent: 1}}},
		{Body: &pb.Up_Report{}},
		{Body: &pb.Up_Report{Report: &pb.Batch{Keys: []byte("d"), Lengths: []uint32{1}, Counts: []uint32{3}}}},
	}})
	for i := range encoded {
		changed := slices.Clone(encoded)
		changed[i] ^= 0x08 // in a tag, that makes it another field's
		f.Add(changed)
		f.Add(encoded[:i+1])
	}
	field := func(number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
	}
	f.Add(field(messagesField, field(reportField, slices.Repeat(encode(batch), 2)))) // lists in two pieces
	f.Add(field(messagesField, field(holdsField, field(askedField, []byte("7 bytes")))))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		got, want, half := &pb.LinkRequest{}, &pb.LinkRequest{}, len(encoded)/2
		request := ReadRequest(mem.BufferSlice{mem.SliceBuffer(encoded[:half]), mem.SliceBuffer(encoded[half:])})
		defer request.Release()
		err := request.Decode(got)
		if proto.Unmarshal(encoded, want) != nil {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.True(t, proto.Equal(want, got), "got %v, want %v", got, want)
	})
}
