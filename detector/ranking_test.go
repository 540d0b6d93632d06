package detector

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARankingDisplacesItsCoolestHoweverRatesHaveMoved(t *testing.T) {
	const size = 20
	var r ranking
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 1000 {
		if r.len() == size {
			for range random.IntN(2 * size) {
				r.rerate(r.heap[random.IntN(size)], random.Float64())
			}
			want := slices.MinFunc(r.heap, func(a, b *tracked) int { return cmp.Compare(a.rate, b.rate) })
			_, fits := r.makeRoom(size, want.rate)
			require.False(t, fits)
			displaced, _ := r.makeRoom(size, 1.2*want.rate)
			require.Same(t, want, displaced)
		}
		r.add(&tracked{key: fmt.Sprint(i), rate: random.Float64()})
	}
}
