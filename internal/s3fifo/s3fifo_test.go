package s3fifo

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const capacity = 100

// cache holds numbers, each of weight 1.
type cache struct {
	policy Policy[int]
	items  map[int]*Item[int]
}

func newCache() *cache { return &cache{items: map[int]*Item[int]{}} }

// read returns how many of the keys were hits.
func (c *cache) read(from, to int) (hits int) {
	for key := from; key < to; key++ {
		if item := c.items[key]; item != nil {
			item.Touch()
			hits++
			continue
		}
		c.items[key] = &Item[int]{Entry: key, Hash: uint64(key)<<33 | uint64(key)}
		if c.policy.Put(c.items[key], 1); c.policy.Len() > capacity {
			victim := c.policy.Victim(capacity)
			c.policy.Remove(c.items[victim])
			delete(c.items, victim)
		}
	}
	return hits
}

func TestAScanLeavesKeysThatWereReadTwice(t *testing.T) {
	c := newCache()
	c.read(0, 80)
	c.read(0, 80)
	c.read(1000, 5000)
	require.Equal(t, 80, c.read(0, 80))
	require.Len(t, c.items, capacity)
}

func TestAKeyThatReturnsSoonSkipsTheSmallQueue(t *testing.T) {
	c := newCache()
	c.read(0, capacity+10)
	require.Zero(t, c.read(0, 10))
	c.read(1000, 5000)
	require.Equal(t, 10, c.read(0, 10))
}

func TestAHeavyNewcomerGoesBeforeTheMainQueue(t *testing.T) {
	var p Policy[string]
	require.Empty(t, p.Victim(100))
	for range 20 {
		p.main.push(&Item[string]{Entry: "old"}, 1)
	}
	newcomer := &Item[string]{Entry: "new"}
	p.Put(newcomer, 1)
	require.Equal(t, "old", p.Victim(100))
	p.Put(newcomer, 50)
	require.Equal(t, "new", p.Victim(100))
}
