package wire

import (
	"encoding/binary"
	"io"
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// The fields of link.proto that are decoded in borrowed memory.
const (
	messagesField                                  = 1       // of LinkRequest and LinkResponse
	hotField, cooledField                          = 4, 5    // of Down
	keysField, lengthsField                        = 1, 3    // of Keys
	reportField, holdsField                        = 2, 11   // of Up
	batchKeysField, batchLengthsField, countsField = 1, 2, 3 // of Batch
	askedField, sinceField, releasedField          = 1, 2, 3 // of Holds
)

// refill replaces what a buffer holds with a copy of data.
func refill(buffer []byte, data mem.BufferSlice) []byte {
	buffer = slices.Grow(buffer[:0], data.Len())[:data.Len()]
	data.CopyTo(buffer)
	return buffer
}

// decodeExcept decodes the fields of a message, but first offers take each one that has a length.
func decodeExcept(encoded []byte, into proto.Message, take func(protowire.Number, []byte) (taken bool, err error)) (err error) {
	for len(encoded) > 0 && err == nil {
		number, value, size := nextField(encoded)
		if size < 0 {
			return protowire.ParseError(size)
		}
		taken := false
		if value != nil {
			taken, err = take(number, value)
		}
		if !taken {
			err = proto.UnmarshalOptions{Merge: true}.Unmarshal(encoded[:size], into)
		}
		encoded = encoded[size:]
	}
	return err
}

// nextField returns the first field, with a value only if it has a length. A negative size is an error.
func nextField(encoded []byte) (number protowire.Number, value []byte, size int) {
	number, kind, size := protowire.ConsumeField(encoded)
	if size > 0 && kind == protowire.BytesType {
		_, _, tag := protowire.ConsumeTag(encoded)
		value, _ = protowire.ConsumeBytes(encoded[tag:])
	}
	return number, value, size
}

// onlyField returns a message's field if it has just one, and that has a length. Otherwise the number is 0.
func onlyField(encoded []byte) (protowire.Number, []byte) {
	if number, value, size := nextField(encoded); value != nil && size == len(encoded) {
		return number, value
	}
	return 0, nil
}

func appendVarints[N uint32 | uint64](to []N, packed []byte) ([]N, error) {
	for i := 0; i < len(packed); {
		n, size := uint64(packed[i]), 1
		if n >= 0x80 { // which few are
			if n, size = protowire.ConsumeVarint(packed[i:]); size < 0 {
				return to, protowire.ParseError(size)
			}
		}
		to, i = append(to, N(n)), i+size
	}
	return to, nil
}

func appendFixed(to []uint64, packed []byte) ([]uint64, error) {
	if len(packed)%8 != 0 {
		return to, io.ErrUnexpectedEOF
	}
	for ; len(packed) > 0; packed = packed[8:] {
		to = append(to, binary.LittleEndian.Uint64(packed))
	}
	return to, nil
}
