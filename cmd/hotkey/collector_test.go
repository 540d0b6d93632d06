package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGOGCFallsInStepsAsTheHeapGrows(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 200, 8: 200, 9: 175, 16: 100, 17: 75, 32: 50, 33: 25, 65: 25, 1 << 20: 25} {
		require.Equal(t, want, gcPercent(mebibytes<<20), "%d MiB", mebibytes)
	}
}

func TestTheCollectorIsPacedByTheLiveHeapUntilServingEnds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	table := make([]byte, 64<<20)
	runtime.GC()
	ended, end := context.WithCancel(t.Context())
	end()
	paceCollector(ended)
	require.Equal(t, leastPercent, debug.SetGCPercent(100))
	runtime.KeepAlive(table)
}
