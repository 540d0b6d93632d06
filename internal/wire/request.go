package wire

import (
	"slices"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// maxPooledRequest keeps the memory of a rare large request from staying in use for small ones.
const maxPooledRequest = 512 << 10

// Request is an encoded LinkRequest, and lends the memory for its reports and holds. Those are nearly
// all that a node receives, it has done with them at once, and proto.Unmarshal would make garbage of them.
type Request struct {
	Encoded []byte
	// The memory of all its lists of numbers, end to end.
	narrow []uint32
	wide   []uint64
}

var requests = sync.Pool{New: func() any { return new(Request) }}

// ReadRequest copies data.
func ReadRequest(data mem.BufferSlice) *Request {
	r := requests.Get().(*Request)
	r.Encoded = refill(r.Encoded, data)
	return r
}

// Release ends the use of the request, and of the reports and holds that it decoded. Its other messages may be kept.
func (r *Request) Release() {
	if len(r.Encoded) <= maxPooledRequest {
		r.narrow, r.wide = r.narrow[:0], r.wide[:0]
		requests.Put(r)
	}
}

// Decode decodes the request into an empty one.
func (r *Request) Decode(into *pb.LinkRequest) error {
	return decodeExcept(r.Encoded, into, func(number protowire.Number, value []byte) (bool, error) {
		if number != messagesField {
			return false, nil
		}
		message := &pb.Up{}
		into.Messages = append(into.Messages, message)
		return true, r.decodeMessage(value, message)
	})
}

func (r *Request) decodeMessage(encoded []byte, into *pb.Up) error {
	switch number, value := onlyField(encoded); number {
	case reportField:
		into.Body = &pb.Up_Report{Report: &pb.Batch{}}
		return r.decodeBatch(value, into.GetReport())
	case holdsField:
		into.Body = &pb.Up_Holds{Holds: &pb.Holds{}}
		return r.decodeHolds(value, into.GetHolds())
	}
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(encoded, into) // merging spares a reset
}

func (r *Request) decodeBatch(encoded []byte, into *pb.Batch) error {
	return decodeExcept(encoded, into, func(number protowire.Number, value []byte) (bool, error) {
		switch number {
		case batchKeysField:
			into.Keys = value
			return true, nil
		case batchLengthsField:
			return lend(&r.narrow, &into.Lengths, value, appendVarints)
		case countsField:
			return lend(&r.narrow, &into.Counts, value, appendVarints)
		}
		return false, nil
	})
}

func (r *Request) decodeHolds(encoded []byte, into *pb.Holds) error {
	return decodeExcept(encoded, into, func(number protowire.Number, value []byte) (bool, error) {
		switch number {
		case askedField:
			return lend(&r.wide, &into.Asked, value, appendFixed)
		case sinceField:
			return lend(&r.wide, &into.Since, value, appendVarints)
		case releasedField:
			return lend(&r.wide, &into.Released, value, appendFixed)
		}
		return false, nil
	})
}

// lend decodes a packed list at the end of memory. If a list comes in pieces, it takes only the first.
func lend[N any](memory, list *[]N, packed []byte, decode func([]N, []byte) ([]N, error)) (taken bool, err error) {
	if *list != nil {
		return false, nil
	}
	start := len(*memory)
	*memory, err = decode(*memory, packed)
	*list = slices.Clip((*memory)[start:])
	return true, err
}
