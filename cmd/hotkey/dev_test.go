package main

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// recorded is an episode as `history --json` prints it.
type recorded struct {
	Key           string
	Start         time.Time
	Reads, Writes float64
	Size          int
	Refused       int
	PeakRate      float64 `json:"peak_rate"`
	Clients       []struct{ Name string }
}

// How near the start and the peak come to the shop's own depends on how promptly the machine lets reports
// through. This holds them to what is true at any speed, and the hub's tests hold their precision on a fake clock.
func TestHistoryAgreesWithTheDemoAndOutlastsARestart(t *testing.T) {
	data := t.TempDir()
	dev := start(t, "dev", "--demo", "--base-port", "0", "--data", data)
	dev.out.await(t, `product:7777 is hot after`)
	announced := time.Now()
	dev.out.await(t, `(?s)(filled its cache.*){6}`)
	own := dev.out.await(t, `(?s)own count.*threshold +(\S+)\n +reads +(\S+)\n +peak +(\S+) a second\n +busiest +(\S+),`)
	began, err := time.Parse(time.RFC3339, own[1])
	require.NoError(t, err)
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
		require.NoError(t, err)
		return n
	}
	reads, peak, busiest := number(own[2]), number(own[3]), own[4]

	check := func(dev *process) recorded {
		node := dev.out.await(t, `dev-2 +(\S+)`)[1]
		var sale recorded
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			episodes := map[string]recorded{}
			for _, e := range decoded[[]recorded](t, "history", "--app", "shop", "--nodes", node) {
				episodes[e.Key] = e
			}
			sale = episodes["product:7777"]
			assert.InEpsilon(c, reads, sale.Reads, 0.05)
			assert.Greater(c, episodes["stock:7777"].Writes, 10*episodes["stock:7777"].Reads)
			assert.Equal(c, 1<<20, episodes["page:sale"].Size)
			assert.Positive(c, episodes["checkout:7777"].Refused)
		}, patience, 10*poll)

		t.Logf("start off by %v; reads %v of %v; peak %v of %v", sale.Start.Sub(began), sale.Reads, reads, sale.PeakRate, peak)
		require.WithinRange(t, sale.Start, began.Add(-time.Second), announced.Add(time.Second))
		require.Greater(t, sale.PeakRate, sale.Reads/(time.Since(began).Seconds()+10), "the mean since the window before the start")
		require.Less(t, sale.PeakRate, sale.Reads)
		require.Equal(t, busiest, sale.Clients[0].Name)
		dev.stop(t)
		return sale
	}
	before, after := check(dev), check(start(t, "dev", "--base-port", "0", "--data", data))
	require.Equal(t, before.Start, after.Start)
	require.GreaterOrEqual(t, after.PeakRate, before.PeakRate)
}
