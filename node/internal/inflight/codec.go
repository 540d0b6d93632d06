package inflight

import (
	"runtime"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/internal/wire"
)

// largeAnswer is the size from which an answer keeps its weight until it has been sent.
const largeAnswer = 16 << 10

// buffers has every power of two from 256 bytes to 4 MiB. gRPC's own pool would
// hold a whole MiB for a request of 33 KiB, however long that waits.
var buffers, _ = mem.NewBinaryTieredBufferPool(8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22)

// Codec is the option that a server needs before a Gate can guard it.
func Codec() grpc.ServerOption {
	return grpc.ForceServerCodecV2(codec{outbox.Codec()})
}

// codec is the outboxes' own, but for the types that let a gate see bytes come and go.
type codec struct{ encoding.CodecV2 }

// undecoded is a message as it was received.
type undecoded struct{ mem.Buffer }

// answer is a response, and the release of its call's weight.
type answer struct {
	message proto.Message
	release func()
}

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	switch raw := into.(type) {
	case *undecoded:
		raw.Buffer = data.MaterializeToBuffer(buffers)
	case **wire.Request:
		*raw = wire.ReadRequest(data)
	default:
		return c.CodecV2.Unmarshal(data, into)
	}
	return nil
}

// decode frees the bytes.
func (raw *undecoded) decode(into proto.Message) error {
	defer raw.Free()
	if err := proto.Unmarshal(raw.ReadOnlyData(), into); err != nil {
		return malformed(err)
	}
	return nil
}

func malformed(err error) error {
	return status.Errorf(codes.InvalidArgument, "malformed request: %v", err)
}

func (c codec) Marshal(from any) (mem.BufferSlice, error) {
	a, ok := from.(answer)
	if !ok {
		return c.CodecV2.Marshal(from)
	}
	encoded, err := proto.Marshal(a.message)
	if err != nil || len(encoded) < largeAnswer {
		a.release()
		return mem.BufferSlice{mem.SliceBuffer(encoded)}, err
	}
	// gRPC queues an answer whole, and frees it once a slow reader has taken it
	// all. If the connection breaks first, it may leave that to the collector.
	runtime.AddCleanup(&encoded[0], func(release func()) { release() }, a.release)
	return mem.BufferSlice{mem.NewBuffer(&encoded, onFree{release: a.release})}, nil
}

// onFree is the pool of one buffer, and hears when gRPC is done with it.
type onFree struct {
	mem.NopBufferPool
	release func()
}

func (f onFree) Put(*[]byte) { f.release() }
