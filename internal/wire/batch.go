// Package wire converts between the protocol's messages and the types that
// clients and nodes work with, and checks what arrives.
package wire

import (
	"fmt"
	"unsafe"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Append packs one more access into a batch.
func Append(batch *pb.Batch, key string, count uint32) {
	batch.Keys = append(batch.Keys, key...)
	batch.Lengths = append(batch.Lengths, uint32(len(key)))
	batch.Counts = append(batch.Counts, count)
}

// Unpack appends a batch's accesses to report, or refuses the whole batch.
// The keys share the batch's memory, which must not change while they are in use.
func Unpack(batch *pb.Batch, report []detector.Access) ([]detector.Access, error) {
	lengths, counts := batch.GetLengths(), batch.GetCounts()
	if len(lengths) != len(counts) {
		return nil, fmt.Errorf("malformed batch: %d lengths but %d counts", len(lengths), len(counts))
	}
	rest := unsafe.String(unsafe.SliceData(batch.GetKeys()), len(batch.GetKeys()))
	for i, length := range lengths {
		if uint64(length) > uint64(len(rest)) {
			return nil, fmt.Errorf("malformed batch: key %d runs past the end", i+1)
		}
		if length == 0 || length > detector.MaxKeyLen {
			return nil, fmt.Errorf("malformed batch: key %d: %w", i+1, detector.CheckKey(rest[:length]))
		}
		report = append(report, detector.Access{Key: rest[:length], Count: counts[i]})
		rest = rest[length:]
	}
	if rest != "" {
		return nil, fmt.Errorf("malformed batch: %d bytes follow the last key", len(rest))
	}
	return report, nil
}
