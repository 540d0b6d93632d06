package wire

import (
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Frame is a LinkResponse whose lists of hot and cooled keys are in borrowed memory. Every
// client gets every such key twice, and proto.Unmarshal would make garbage of them all.
type Frame struct {
	pb.LinkResponse
	encoded []byte
	lists   []*listMessage
	used    int // of the lists
}

// listMessage has the parts of a Down with hot or cooled keys.
type listMessage struct {
	down   pb.Down
	hot    pb.Down_Hot
	cooled pb.Down_Cooled
	keys   pb.Keys
}

var frames = sync.Pool{New: func() any { return new(Frame) }}

// DecodeFrame decodes a LinkResponse. It keeps no reference to data.
func DecodeFrame(data mem.BufferSlice) (*Frame, error) {
	f := frames.Get().(*Frame)
	f.encoded = refill(f.encoded, data)
	return f, decodeExcept(f.encoded, &f.LinkResponse, func(number protowire.Number, value []byte) (bool, error) {
		if number != messagesField {
			return false, nil
		}
		message, err := f.decodeMessage(value)
		f.Messages = append(f.Messages, message)
		return true, err
	})
}

// Release ends the use of the frame and its lists of keys. Its other messages may be kept.
func (f *Frame) Release() {
	clear(f.Messages)
	f.LinkResponse, f.used = pb.LinkResponse{Messages: f.Messages[:0]}, 0
	frames.Put(f)
}

func (f *Frame) decodeMessage(encoded []byte) (*pb.Down, error) {
	number, list := onlyField(encoded)
	if number != hotField && number != cooledField {
		message := &pb.Down{}
		return message, proto.Unmarshal(encoded, message)
	}
	if f.used++; f.used > len(f.lists) {
		f.lists = append(f.lists, &listMessage{})
	}
	m := f.lists[f.used-1]
	if number == hotField {
		m.hot.Hot, m.down.Body = &m.keys, &m.hot
	} else {
		m.cooled.Cooled, m.down.Body = &m.keys, &m.cooled
	}
	return &m.down, decodeKeys(list, &m.keys)
}

func decodeKeys(encoded []byte, into *pb.Keys) error {
	*into = pb.Keys{Lengths: into.GetLengths()[:0]}
	return decodeExcept(encoded, into, func(number protowire.Number, value []byte) (taken bool, err error) {
		switch number {
		case keysField:
			into.Keys = value
		case lengthsField:
			into.Lengths, err = appendVarints(into.Lengths, value)
		default:
			return false, nil
		}
		return true, err
	})
}
