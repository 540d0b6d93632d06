package wire

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func pack(report ...detector.Access) *pb.Batch {
	batch := &pb.Batch{}
	for _, access := range report {
		Append(batch, access.Key, access.Count)
	}
	return batch
}

var (
	sample = []detector.Access{
		{Key: "product:42", Count: 1},
		{Key: "\xff\x00", Count: math.MaxUint32},
		{Key: strings.Repeat("k", detector.MaxKeyLen)},
	}
	malformed = map[string]*pb.Batch{
		"1 lengths but 0 counts":  {Keys: []byte("a"), Lengths: []uint32{1}},
		"key 2 runs past the end": {Keys: []byte("ab"), Lengths: []uint32{1, math.MaxUint32}, Counts: []uint32{1, 1}},
		"1 bytes follow":          {Keys: []byte("ab"), Lengths: []uint32{1}, Counts: []uint32{1}},
		"the key is empty":        pack(detector.Access{Count: 1}),
		"the limit is 4096":       pack(detector.Access{Key: strings.Repeat("k", detector.MaxKeyLen+1)}),
	}
)

func TestABatchUnpacksWithoutAllocating(t *testing.T) {
	batch := pack(sample...)
	report, err := Unpack(batch, nil)
	require.NoError(t, err)
	require.Equal(t, sample, report)
	require.Zero(t, testing.AllocsPerRun(10, func() { report, _ = Unpack(batch, report[:0]) }))
}

func TestAMalformedBatchIsRefusedWhole(t *testing.T) {
	for cause, batch := range malformed {
		report, err := Unpack(batch, nil)
		require.ErrorContains(t, err, cause)
		require.Empty(t, report)
	}
}

// Whatever bytes arrive, an accepted batch has only valid keys and packs back to itself.
func FuzzUnpack(f *testing.F) {
	for _, batch := range append(slices.Collect(maps.Values(malformed)), pack(), pack(sample[:2]...)) {
		encoded, err := proto.Marshal(batch)
		require.NoError(f, err)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		batch := &pb.Batch{}
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(encoded, batch) != nil {
			return
		}
		report, err := Unpack(batch, nil)
		if err != nil {
			require.Empty(t, report)
			return
		}
		for _, access := range report {
			require.NoError(t, detector.CheckKey(access.Key))
		}
		require.True(t, proto.Equal(batch, pack(report...)))
	})
}

func FuzzUnpackKeys(f *testing.F) {
	f.Add([]byte("abc"), uint32(1), uint32(2))
	f.Add([]byte("abc"), uint32(0), uint32(3))
	f.Add([]byte("abc"), uint32(1), uint32(1))
	f.Add([]byte("abc"), uint32(4), ^uint32(0))
	f.Fuzz(func(t *testing.T, blob []byte, first, second uint32) {
		packed := &pb.Keys{Keys: blob, Lengths: []uint32{first, second}}
		keys, err := UnpackKeys(packed)
		fits := max(first, second) <= detector.MaxKeyLen && int(first+second) == len(blob)
		require.Equal(t, fits, err == nil)
		if fits {
			require.True(t, proto.Equal(packed, PackKeys(keys)))
		}
	})
}
