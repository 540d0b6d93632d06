package detector

import (
	"math"
	"slices"
	"time"
)

// owner is an app's number in a table.
type owner uint16

// maxOwners is as many as a window has bits to spare for. Any more apps take
// the numbers of the oldest, and share their parts of the table.
const maxOwners = 1 << (shardBits + 32 - widthBits)

// holdings is how a shard's places are divided among apps. A full shard takes
// places only from the apps that hold the most, so one that needs few keeps
// them all, however high the others' counts are.
type holdings struct {
	places  []int32         // by owner
	evicted []time.Duration // by owner: when it last lost a count
	most    int32           // of places
}

// enrol makes room for an owner.
func (h *holdings) enrol(o owner) {
	for len(h.places) <= int(o) {
		h.places, h.evicted = append(h.places, 0), append(h.evicted, math.MinInt64)
	}
}

// plenty is how many of all the places an app must hold before it has to give
// one up. It is 0 while one app has them all, and there is nothing to compare.
func (h *holdings) plenty(all int) int32 {
	if int(h.most) == all {
		return 0
	}
	return h.most - h.most/4
}

func (h *holdings) grant(to owner) {
	h.places[to]++
	h.most = max(h.most, h.places[to])
}

func (h *holdings) transfer(from, to owner) {
	if from == to {
		return
	}
	if h.places[from]--; h.places[from]+1 == h.most {
		h.most = slices.Max(h.places)
	}
	h.grant(to)
}
