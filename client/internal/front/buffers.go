package front

import "sync"

// A connection keeps buffers of up to smallBuffer bytes. It borrows larger ones while it has use for them.
const smallBuffer, largeBuffer = 8 << 10, 128 << 10

var largeBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, largeBuffer)) }}

// reserve returns buf, or a large buffer in place of an empty one.
func reserve(buf []byte) []byte {
	if len(buf) > 0 || cap(buf) >= largeBuffer {
		return buf
	}
	return *largeBuffers.Get().(*[]byte)
}

// recycle returns an empty buffer in place of one that has served.
func recycle(buf []byte) []byte {
	switch {
	case cap(buf) <= 2*smallBuffer:
		return buf[:0]
	case cap(buf) >= largeBuffer && cap(buf) <= 32*largeBuffer:
		largeBuffers.Put(new(buf[:0]))
	}
	return nil
}

// extend appends, and takes a large buffer rather than grow a small one by much.
func extend(buf, data []byte) []byte {
	if needed := len(buf) + len(data); needed > cap(buf) && needed > smallBuffer && cap(buf) < largeBuffer {
		buf = append(reserve(nil), buf...)
	}
	return append(buf, data...)
}
