package outbox

import (
	"context"
	"sync"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/signal"
)

// gRPC does not say when it has done with a buffer of 1 KiB or less.
const minBuffer = 2 << 10

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, minBuffer)) }}

// Connect has the queue's frames sent by the SendMsg of a gRPC stream that uses [Codec].
// The stream's type of message must list the queue's messages in its field 1.
//
// head returns a message of that type with whatever else a frame needs, or nil. It is
// called for one frame at a time, also from within Send and Batch.
func (q *Queue[T]) Connect(sendMsg func(any) error, head func() proto.Message) {
	w := &wire[T]{ctx: q.ctx, sendMsg: sendMsg, head: head, free: make(chan struct{}, 1)}
	w.free <- struct{}{}
	q.start(w)
}

// wire gives gRPC one frame at a time. A stream blocks its sender only for the sake of
// earlier messages, so a send is sure not to wait once gRPC has freed the one before.
type wire[T proto.Message] struct {
	mem.NopBufferPool
	ctx     context.Context
	sendMsg func(any) error
	head    func() proto.Message
	free    chan struct{} // has a token while gRPC has no frame
}

func (w *wire[T]) ready() bool { return len(w.free) > 0 }

func (w *wire[T]) write(frame []entry[T]) (err error) {
	if w.ready() { // which spares a select
		<-w.free
	} else if !signal.Wait(w.ctx, w.free) {
		return context.Cause(w.ctx)
	}
	buffer := buffers.Get().(*[]byte)
	if *buffer, err = w.encode((*buffer)[:0], frame); err != nil {
		return err
	}
	return w.sendMsg(mem.NewBuffer(buffer, w))
}

// Put hears from gRPC that it has done with a frame.
func (w *wire[T]) Put(buffer *[]byte) {
	if cap(*buffer) <= 2*frameBytes {
		buffers.Put(buffer)
	}
	signal.Send(w.free)
}

// encode relies on two encoded messages, end to end, being one with the fields of both.
func (w *wire[T]) encode(to []byte, frame []entry[T]) (_ []byte, err error) {
	to, err = proto.MarshalOptions{}.MarshalAppend(to, w.head())
	for i := 0; i < len(frame) && err == nil; i++ {
		to, err = frame[i].appendTo(protowire.AppendTag(to, 1, protowire.BytesType))
	}
	return to, err
}

func (e *entry[T]) appendTo(to []byte) ([]byte, error) {
	if e.encoded != nil {
		encoded, err := e.encoded()
		return protowire.AppendBytes(to, encoded), err
	}
	to = protowire.AppendVarint(to, uint64(e.size-messageOverhead))
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(to, e.message) // single has sized it
}

// Codec is gRPC's own, except that it passes on a mem.Buffer as a message that is already encoded.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(protocodec.Name)} }

type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if encoded, ok := message.(mem.Buffer); ok {
		return mem.BufferSlice{encoded}, nil
	}
	return c.CodecV2.Marshal(message)
}
