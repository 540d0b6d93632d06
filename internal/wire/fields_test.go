package wire

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestTheFieldsThatAreDecodedByHandAreThoseOfTheProtocol(t *testing.T) {
	for message, fields := range map[proto.Message]map[protowire.Number]string{
		&pb.LinkRequest{}:  {messagesField: "repeated message messages"},
		&pb.LinkResponse{}: {messagesField: "repeated message messages"},
		&pb.Down{}:         {hotField: "optional message hot", cooledField: "optional message cooled"},
		&pb.Keys{}:         {keysField: "optional bytes keys", lengthsField: "repeated uint32 lengths"},
		&pb.Up{}:           {reportField: "optional message report", holdsField: "optional message holds"},
		&pb.Batch{}:        {batchKeysField: "optional bytes keys", batchLengthsField: "repeated uint32 lengths", countsField: "repeated uint32 counts"},
		&pb.Holds{}:        {askedField: "repeated fixed64 asked", sinceField: "repeated uint64 since", releasedField: "repeated fixed64 released"},
	} {
		for number, want := range fields {
			got := message.ProtoReflect().Descriptor().Fields().ByNumber(number)
			require.NotNil(t, got, want)
			require.Equal(t, want, fmt.Sprintf("%v %v %v", got.Cardinality(), got.Kind(), got.Name()))
		}
	}
}

func encode(f *testing.F, message proto.Message) []byte {
	encoded, err := proto.Marshal(message)
	require.NoError(f, err)
	return encoded
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

// addDamaged adds a message, with copies that are cut or changed at each byte.
func addDamaged(f *testing.F, encoded []byte) {
	f.Add(encoded)
	for i := range encoded {
		f.Add(encoded[:i])
		for _, bit := range []byte{0x02, 0x08} { // in a tag, these change the field's type and its number
			changed := slices.Clone(encoded)
			changed[i] ^= bit
			f.Add(changed)
		}
	}
}

func inHalves(encoded []byte) mem.BufferSlice {
	half := len(encoded) / 2
	return mem.BufferSlice{mem.SliceBuffer(encoded[:half]), mem.SliceBuffer(encoded[half:])}
}
