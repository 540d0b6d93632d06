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

func TestHistoryAgreesWithTheDemoAndOutlastsARestart(t *testing.T) {
	data := t.TempDir()
	dev := start(t, "dev", "--demo", "--base-port", "0", "--data", data)
	dev.out.await(t, `(?s)product:7777 is hot after.*(filled its cache.*){6}`)
	own := dev.out.await(t, `(?s)own count.*threshold +(\S+)\n +reads +(\S+)\n +peak +(\S+) a second\n +busiest +(\S+),`)
	began, err := time.Parse(time.RFC3339, own[1])
	require.NoError(t, err)
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
		require.NoError(t, err)
		return n
	}
	reads, peak, busiest := number(own[2]), number(own[3]), own[4]

	check := func(dev *process) {
		node := dev.out.await(t, `dev-2 +(\S+)`)[1]
		var episodes map[string]recorded
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			episodes = map[string]recorded{}
			for _, e := range decoded[[]recorded](t, "history", "--app", "shop", "--nodes", node) {
				episodes[e.Key] = e
			}
			assert.InEpsilon(c, reads, episodes["product:7777"].Reads, 0.05)
		}, patience, 10*poll)

		sale := episodes["product:7777"]
		t.Logf("start off by %v; reads %v of %v; peak %v of %v", sale.Start.Sub(began), sale.Reads, reads, sale.PeakRate, peak)
		require.WithinDuration(t, began, sale.Start, time.Second)
		require.InEpsilon(t, peak, sale.PeakRate, 0.2)
		require.Equal(t, busiest, sale.Clients[0].Name)
		require.Greater(t, episodes["stock:7777"].Writes, 10*episodes["stock:7777"].Reads)
		require.Equal(t, 1<<20, episodes["page:sale"].Size)
		require.Positive(t, episodes["checkout:7777"].Refused)
		dev.stop(t)
	}
	check(dev)
	check(start(t, "dev", "--base-port", "0", "--data", data))
}
