package keymap

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMapAgreesWithGosOwnWhileItIsRead(t *testing.T) {
	m, want, constant := New[int](), map[string]*int{}, new(int)
	m.Set("constant", constant)
	var stop atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for !stop.Load() && assert.Same(t, constant, m.Get("constant")) {
			m.Get("7")
		}
	})
	defer reader.Wait()
	defer stop.Store(true)

	random := rand.New(rand.NewPCG(1, 2))
	for step := range 50_000 {
		key := fmt.Sprint(random.IntN(1 + step/20))
		if m.Get(key) != want[key] {
			t.Fatalf("step %d: %s has the wrong value", step, key)
		}
		if random.IntN(2) == 0 {
			want[key] = new(step)
			m.Set(key, want[key])
		} else {
			delete(want, key)
			m.Delete(key)
		}
	}
	require.Equal(t, len(want)+1, m.live)
}

func TestDeletedKeysTakeNoRoomForLong(t *testing.T) {
	m := New[int]()
	for i := range 10_000 {
		m.Set(fmt.Sprint(i), &i)
		m.Delete(fmt.Sprint(i))
	}
	require.Len(t, m.table.Load().slots, minSlots)
}
