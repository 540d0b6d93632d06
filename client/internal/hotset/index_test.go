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

	"github.com/hotkey/hotkey/ring"
)

func TestTheIndexAgreesWithAMapAndNeverHidesAKeyThatStays(t *testing.T) {
	var x index
	x.resize(0)
	stays, model := &Key{name: "stays"}, map[int]*Key{}
	var reader sync.WaitGroup
	defer reader.Wait()
	x.add(stays.hash(), stays)
	reader.Go(func() {
		for range 100_000 {
			if x.find(stays.hash(), stays.name) != stays {
				assert.Fail(t, "a reader missed a key")
				return
			}
		}
	})

	random := rand.New(rand.NewPCG(1, 2))
	for step := range 30_000 {
		id, filling := random.IntN(1000), step/5000%2 == 0
		name := fmt.Sprint(id)
		hash := ring.Hash(name)
		require.True(t, x.find(hash, name) == model[id])
		if k := model[id]; k != nil {
			x.remove(hash, k)
			delete(model, id)
			x.trim()
		} else if filling {
			model[id] = &Key{name: name}
			x.add(hash, model[id])
		}
	}
	require.ElementsMatch(t, append(slices.Collect(maps.Values(model)), stays), slices.Collect(x.all()))
}

func TestATableFindsKeysThatCollideByTheHundred(t *testing.T) {
	table, keys := newTable(600), make([]Key, 600)
	hash := func(i int) uint64 { return uint64(max(i, 400)) }
	for i := range keys {
		keys[i].name = fmt.Sprint(i)
		table.put(hash(i), &keys[i])
	}
	for i := range keys {
		require.Same(t, &keys[i], table.find(hash(i), keys[i].name))
		table.remove(hash(i), &keys[i])
		require.Nil(t, table.find(hash(i), keys[i].name))
	}
}
