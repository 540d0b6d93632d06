// Package demo runs a small shop against a cluster, lets a flash sale break out,
// and tells what it measures.
package demo

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/detector"
)

// App is the name of the shop.
const App = "shop"

// The script, in time since the first read.
const (
	storyEnds = 9 * time.Second
	// From then on, another product comes into fashion this often.
	fashionEvery = 4 * time.Second
	repriceEvery = 3 * time.Second
)

const (
	tickEvery = 10 * time.Millisecond
	// Rows of the chart come fast during the story, and slowly afterwards.
	storyRowEvery, laterRowEvery = 500 * time.Millisecond, 5 * time.Second
)

// Rules are the shop's rules. The hold is short, so that keys are seen to cool.
func Rules() (*detector.Rules, error) {
	const window, hold = 10 * time.Second, 10 * time.Second
	return detector.Compile([]detector.Rule{
		{Prefix: prefix, Threshold: 1000, Window: window, Hold: hold},
		{Prefix: stockPrefix, Threshold: 500, Window: window, Hold: hold},
		{Prefix: pagePrefix, Threshold: 1000, Window: window, Hold: hold},
		{Prefix: checkoutPrefix, Threshold: 500, Window: window, Hold: hold, Limit: detector.Limit{Count: 100, Per: time.Second}},
	})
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
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	n.open(len(s.servers))

	began := time.Now()
	row, fashion, reprice := timer(storyRowEvery), timer(storyEnds), timer(storyEnds+repriceEvery)
	saleIsOver := false
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-s.events:
			n.changed(event, &s.sold)
		case f := <-s.fills:
			n.filled(f)
		case <-ticker.C:
		}
		now := time.Since(began)
		for _, v := range visitors.visitsUntil(now) {
			if err := s.serve(ctx, v); err != nil {
				return err
			}
		}
		if !saleIsOver && now >= sale.end() {
			saleIsOver = true
			n.sumUp(&s.sold)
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
			if i := slices.IndexFunc(visitors.waves, func(w wave) bool { return w.action == readPrice && s.isHot(w.key) }); i >= 0 {
				key, asked := visitors.waves[i].key, time.Now()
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
