package fleet

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"

	"github.com/hotkey/hotkey/internal/wire"
)

// frameCodec receives into a **wire.Frame, so that a link has no frame while it waits for one.
type frameCodec struct{ encoding.CodecV2 }

func (frameCodec) Unmarshal(data mem.BufferSlice, into any) (err error) {
	*into.(**wire.Frame), err = wire.DecodeFrame(data)
	return err
}
