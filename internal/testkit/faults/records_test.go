//go:build linux

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// ledger is an app that all nodes write to at once, and what they have acknowledged.
type ledger struct {
	serial, acknowledged atomic.Int64

	mu          sync.Mutex
	pins, rules []string
}

const ledgerApp = "ledger"

func TestKillAllNodesDuringWrites(t *testing.T) { stopAllNodesDuringWrites(t, syscall.SIGKILL) }

func TestStopAllNodesDuringWrites(t *testing.T) { stopAllNodesDuringWrites(t, syscall.SIGTERM) }

func stopAllNodesDuringWrites(t *testing.T, signal syscall.Signal) {
	w := scenario(t)
	var l ledger
	rounds := byForm(3, 12)
	w.disturb(func() {
		for round := range rounds {
			ctx, cancel := context.WithCancel(t.Context())
			var writers sync.WaitGroup
			for _, n := range w.nodes {
				writers.Go(func() { l.keepWriting(ctx, n.api) })
			}
			enough := l.acknowledged.Load() + 10 + rand.Int64N(30)
			await(t, "writes are acknowledged", func(context.Context) bool { return l.acknowledged.Load() >= enough })
			w.stop(signal, w.nodes...)
			cancel()
			writers.Wait()

			// Any majority must have everything, without the help of the third node.
			late := w.nodes[round%founders]
			w.serve(slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n == late })...)
			l.requireKept(w)
			w.serve(late)
			l.requireKept(w)
		}
	})
	require.NotEmpty(t, l.pins)
	require.NotEmpty(t, l.rules)
	t.Logf("%d stops lost none of %d pins and %d rules", rounds, len(l.pins), len(l.rules))
	w.finish().requirePromises()
}

// keepWriting adds pins and rules, each under a key of its own.
func (l *ledger) keepWriting(ctx context.Context, api pb.HotKeyServiceClient) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	record := func(list *[]string, key string, err error) {
		if err != nil {
			time.Sleep(time.Millisecond)
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		*list = append(*list, key)
		l.acknowledged.Add(1)
	}
	for ctx.Err() == nil {
		key := fmt.Sprint("key:", l.serial.Add(1))
		_, err := api.Pin(ctx, &pb.PinRequest{App: ledgerApp, Keys: []string{key}})
		record(&l.pins, key, err)

		current, err := api.GetRules(ctx, &pb.GetRulesRequest{App: ledgerApp})
		if err == nil {
			_, err = api.ApplyRules(ctx, &pb.ApplyRulesRequest{App: ledgerApp, Version: &current.Version, Rules: append(current.Rules, &pb.Rule{Key: key})})
		}
		record(&l.rules, key, err)
	}
}

func (l *ledger) requireKept(w *world) {
	w.awaitMembers(w.running()...)
	for _, n := range w.running() {
		stored, err := n.api.GetRules(w.t.Context(), &pb.GetRulesRequest{App: ledgerApp})
		require.NoError(w.t, err)
		require.Subset(w.t, each(stored.GetPins(), (*pb.KeyPin).GetKey), l.pins, "the pins of %s", n.name)
		require.Subset(w.t, each(stored.GetRules(), (*pb.Rule).GetKey), l.rules, "the rules of %s", n.name)
	}
}
