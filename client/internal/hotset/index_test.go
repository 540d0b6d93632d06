package hotset

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheIndexAgreesWithAMapAndNeverHidesAKeyThatStays(t *testing.T) {
	var x index
	x.resize(0)
	stays, model := &Key{name: "stays"}, map[int]*Key{}
	hash := func(id int) uint64 { return uint64(id % 300) } // so that keys collide
	var reader sync.WaitGroup
	defer reader.Wait()
	x.add(hash(7), stays)
	reader.Go(func() {
		for range 100_000 {
			if x.find(hash(7), stays.name) != stays {
				assert.Fail(t, "a reader missed a key")
				return
			}
		}
	})

	random := rand.New(rand.NewPCG(1, 2))
	for step := range 30_000 {
		id, filling := random.IntN(1000), step/5000%2 == 0
		name := fmt.Sprint(id)
		require.True(t, x.find(hash(id), name) == model[id])
		if k := model[id]; k != nil {
			x.remove(hash(id), k)
			delete(model, id)
			x.trim()
		} else if filling {
			model[id] = &Key{name: name}
			x.add(hash(id), model[id])
		}
	}
	require.ElementsMatch(t, append(slices.Collect(maps.Values(model)), stays), slices.Collect(x.all()))
}
