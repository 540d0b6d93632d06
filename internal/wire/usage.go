package wire

import (
	"fmt"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// PackUsage packs a report, leaving out the lists that would hold only zeros.
func PackUsage(report []detector.Usage) *pb.Usage {
	packed, n := &pb.Usage{Lengths: make([]uint32, len(report))}, len(report)
	for i, usage := range report {
		packed.Keys, packed.Lengths[i] = append(packed.Keys, usage.Key...), uint32(len(usage.Key))
		setCell(&packed.Writes, n, i, usage.Writes)
		setCell(&packed.Bytes, n, i, usage.Bytes)
		setCell(&packed.Sizes, n, i, usage.Size)
		setCell(&packed.Local, n, i, usage.Local)
		setCell(&packed.Admitted, n, i, usage.Admitted)
		setCell(&packed.Refused, n, i, usage.Refused)
	}
	return packed
}

// UnpackUsage is the reverse of PackUsage, or refuses the whole report.
// The keys share one string, so clone any that are kept.
func UnpackUsage(packed *pb.Usage) ([]detector.Usage, error) {
	keys, err := UnpackKeys(&pb.Keys{Keys: packed.GetKeys(), Lengths: packed.GetLengths()})
	if err != nil {
		return nil, err
	}
	if err := CheckKeys(keys); err != nil {
		return nil, fmt.Errorf("malformed usage: %w", err)
	}
	writes, bytes, sizes := packed.GetWrites(), packed.GetBytes(), packed.GetSizes()
	local, admitted, refused := packed.GetLocal(), packed.GetAdmitted(), packed.GetRefused()
	for _, n := range []int{len(writes), len(bytes), len(sizes), len(local), len(admitted), len(refused)} {
		if n != 0 && n != len(keys) {
			return nil, fmt.Errorf("malformed usage: %d keys but a list of %d numbers", len(keys), n)
		}
	}
	report := make([]detector.Usage, len(keys))
	for i, key := range keys {
		report[i] = detector.Usage{
			Key: key, Writes: cell(writes, i), Bytes: cell(bytes, i), Size: cell(sizes, i),
			Local: cell(local, i), Admitted: cell(admitted, i), Refused: cell(refused, i),
		}
	}
	return report, nil
}

func setCell[T uint32 | uint64](column *[]T, length, i int, value T) {
	if value == 0 {
		return
	}
	if *column == nil {
		*column = make([]T, length)
	}
	(*column)[i] = value
}

func cell[T uint32 | uint64](column []T, i int) T {
	if len(column) == 0 {
		return 0
	}
	return column[i]
}

// EncodeMeasure converts a measure to its wire form, where 0 means unspecified.
func EncodeMeasure(m detector.Measure) pb.Measure { return pb.Measure(m) + 1 }
