package wire

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestUsageSurvivesPacking(t *testing.T) {
	report := []detector.Usage{{Key: "a", Writes: 1}, {Key: "\xff", Bytes: 1 << 40, Size: 3, Local: 4, Admitted: 5, Refused: 6}}
	unpacked, err := UnpackUsage(PackUsage(report))
	require.NoError(t, err)
	require.Equal(t, report, unpacked)
	require.Empty(t, PackUsage(report[:1]).GetBytes())
}

func TestMalformedUsageIsRefused(t *testing.T) {
	for problem, packed := range map[string]*pb.Usage{
		"a list of 2 numbers": {Keys: []byte("a"), Lengths: []uint32{1}, Refused: []uint32{1, 2}},
		"has the length 2":    {Keys: []byte("a"), Lengths: []uint32{2}},
		"the key is empty":    {Lengths: []uint32{0}},
	} {
		_, err := UnpackUsage(packed)
		require.ErrorContains(t, err, problem)
	}
}
