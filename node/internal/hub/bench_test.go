package hub

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/ring"
)

// BenchmarkCount times one entry of a report: of a cold key, with and without hot
// keys in the app, and of a hot key.
func BenchmarkCount(b *testing.B) {
	for _, row := range []struct{ keys, hot int }{{1_000_000, 0}, {1_000_000, 3000}, {3000, 3000}} {
		b.Run(fmt.Sprintf("%d keys, %d hot", row.keys, row.hot), func(b *testing.B) {
			h := New(Config{Memory: 256 << 20, MaxHot: detector.DefaultMaxHot, Clock: clock.New()})
			h.SetView("self", &lease.View{Owners: []string{"self"}, Table: ring.Place([]string{"self"})}, true)
			a, _ := h.Open("shop")
			clients := make([]episode.Client, 20)
			for i := range clients {
				clients[i] = episode.Named(fmt.Sprint("web-", i))
			}
			for i := range row.hot {
				a.Count(clients[0], []detector.Access{{Key: fmt.Sprint("product:", i), Count: detector.DefaultThreshold}})
			}
			const size = 1000
			random, all := rand.New(rand.NewPCG(1, 2)), make([]detector.Access, 2000*size)
			for i := range all {
				all[i] = detector.Access{Key: fmt.Sprint("product:", random.IntN(row.keys)), Count: 1}
			}
			a.Count(clients[0], all)
			n := 0
			for ; b.Loop(); n++ {
				a.Count(clients[n%len(clients)], all[n*size%len(all):][:size])
			}
			b.ReportMetric(float64(b.Elapsed())/float64(n*size), "ns/entry")
		})
	}
}
