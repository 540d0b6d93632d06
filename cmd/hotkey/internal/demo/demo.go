// Package demo runs a small shop against a cluster, lets a flash sale break out,
// and tells what it measures.
package demo

import (
	"context"
	"io"
	"math/rand/v2"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
)

// App is the name of the shop.
const App = "shop"

// The script, in time since the first read.
const (
	saleStarts = 2 * time.Second
	saleRise   = 5 * time.Second
	storyEnds  = 9 * time.Second
	// From then on, another product comes into fashion this often.
	fashionEvery = 4 * time.Second
	repriceEvery = 3 * time.Second
)

const (
	saleKey  = prefix + "7777"
	salePeak = 3000 // reads a second

	tickEvery = 10 * time.Millisecond
	// Rows of the chart come fast during the story, and slowly afterwards.
	storyRowEvery, laterRowEvery = 500 * time.Millisecond, 5 * time.Second
)

// Rules are the shop's rules. The hold is short, so that keys are seen to cool.
func Rules() (*detector.Rules, error) {
	return detector.Compile([]detector.Rule{{Prefix: prefix, Threshold: 1000, Window: 10 * time.Second, Hold: 10 * time.Second}})
}

// Config configures a demo.
type Config struct {
	// Client reaches the cluster, for App.
	Client client.Config
	// Rules are those that the cluster has for App.
	Rules *detector.Rules
	Out   io.Writer
	Color bool
}

// Run tells the story of one flash sale, and then keeps the shop busy until ctx ends.
func Run(ctx context.Context, config Config) error {
	s, err := openShop(ctx, config.Client)
	if err == nil {
		defer s.close()
		err = play(ctx, s, &narrator{out: config.Out, color: config.Color, rule: config.Rules.Match(saleKey)})
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func play(ctx context.Context, s *shop, n *narrator) error {
	visitors := newTraffic()
	visitors.add(wave{key: saleKey, start: saleStarts, rise: saleRise, stay: 20 * time.Second, peak: salePeak})
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	n.open(len(s.servers))

	began := time.Now()
	row, fashion, reprice := timer(storyRowEvery), timer(storyEnds), timer(storyEnds+repriceEvery)
	saleReads := 0
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-s.events:
			n.changed(event, saleReads)
		case f := <-s.fills:
			n.filled(f)
		case <-ticker.C:
		}
		now := time.Since(began)
		for _, key := range visitors.readsUntil(now) {
			if key == saleKey {
				saleReads++
			}
			if err := s.read(ctx, key); err != nil {
				return err
			}
		}
		rowEvery := storyRowEvery
		if now >= storyEnds {
			rowEvery = laterRowEvery
		}
		if row.due(now, rowEvery) {
			n.chart(now, s.totals())
		}
		if fashion.due(now, fashionEvery) {
			visitors.add(newFashion(now))
		}
		if reprice.due(now, repriceEvery) {
			if key := visitors.waves[rand.N(len(visitors.waves))].key; s.isHot(key) {
				asked := time.Now()
				err := s.reprice(ctx, key)
				n.repriced(key, time.Since(asked), err)
			}
		}
	}
}

// timer is when something next happens, in time since the first read.
type timer time.Duration

// due reports whether the time has come, and if so sets the next one.
func (t *timer) due(now, every time.Duration) bool {
	if now < time.Duration(*t) {
		return false
	}
	*t = timer(now.Truncate(storyRowEvery) + every)
	return true
}
