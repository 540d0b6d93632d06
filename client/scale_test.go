package client

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAValueThatIsNotKeptIsSizedWithoutWalkingIt(t *testing.T) {
	type row struct{ Text *string }
	rows := make([]*row, 1024)
	for i := range rows {
		rows[i] = &row{new(strings.Repeat("x", 1024))}
	}
	scale := newScale[[]*row](nil)
	_, size := scale("list", rows, false)
	require.InEpsilon(t, 1<<20, size, 0.1)

	// A walk needs memory for each reference that it follows.
	allocations := func(kept bool) float64 { return testing.AllocsPerRun(100, func() { scale("list", rows, kept) }) }
	require.Less(t, allocations(false), allocations(true)/2)
}
