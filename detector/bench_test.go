package detector

import (
	"math/rand/v2"
	"testing"
	"time"
)

// Both benchmarks count reports of 1,000 entries.

func BenchmarkCountLiveKeys(b *testing.B) {
	d, live := New(NewTable(64<<20), "shop", BuiltIn()), numbered("product:", 200_000, 1)
	d.Count(0, live, nil)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(live), func(i, j int) { live[i], live[j] = live[j], live[i] })
	for i := 0; b.Loop(); i = (i + 1000) % len(live) {
		d.Count(0, live[i:i+1000], nil)
	}
}

func BenchmarkCountNewKeysInAFullTable(b *testing.B) {
	d := New(NewTable(4<<20), "shop", BuiltIn())
	var oneOffs flood
	d.Count(0, oneOffs.next(100_000), nil)
	// At this pace a key loses its place after about a third of its window.
	for now := time.Duration(0); b.Loop(); now += 50 * time.Millisecond {
		d.Count(now, oneOffs.next(1000), nil)
	}
}
