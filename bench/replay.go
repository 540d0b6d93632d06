package main

import (
	"context"
	"runtime"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/bench/internal/rig"
)

const (
	// requestsAtOnce is how many requests one client serves at a time.
	requestsAtOnce = 16
	// maxRate is what two cores can give every side. One that fell behind would see more values expire.
	maxRate = 100_000.0 / 3
)

// replay is a workload over a Redis Cluster, which is the origin.
type replay struct {
	*bench
	workload
	masters []*rig.Redis
	flatOut bool
}

// outcome is what one side cost.
type outcome struct {
	name                        string
	reads, originReads, busiest int
	stale                       int
	worstStaleness, took        time.Duration
	bytesPerClient              float64
}

// rate returns the requests a second.
func (r replay) rate() float64 {
	if r.flatOut {
		return 1e9
	}
	return min(float64(len(r.reads))/r.replay.Seconds(), maxRate)
}

// play replays the workload on a new fleet, with some part of its reads turned into writes.
func (r replay) play(s side, clients int, writes float64) (o outcome) {
	r.Within(func() {
		rows := r.stock()
		before := rig.LiveMemory()
		fleet := s.start(clients)
		gets := make([]int, len(r.masters))
		for i, master := range r.masters {
			gets[i] = master.Calls("get")
		}
		start := time.Now()
		r.Profile(func() { require.NoError(r, r.deal(fleet, rows, writes)) })
		o = outcome{name: s.name, took: time.Since(start)}
		o.reads, o.stale, o.worstStaleness = rows.verdict()
		for i, master := range r.masters {
			reads := master.Calls("get") - gets[i]
			o.originReads, o.busiest = o.originReads+reads, max(o.busiest, reads)
		}
		require.Positive(r, o.originReads)
		if writes == 0 {
			require.GreaterOrEqual(r, o.originReads, len(rows), "each key reaches the origin")
		}
		o.bytesPerClient = (rig.LiveMemory() - before) / float64(clients)
		runtime.KeepAlive(fleet)
		runtime.KeepAlive(rows)
	})
	return o
}

// deal gives every side the same requests, on the same clients and at the same pace.
func (r replay) deal(fleet []service, rows originRows, writes float64) error {
	type request struct {
		key   string
		write bool
	}
	workers, ctx := errgroup.WithContext(r.Context())
	serve := func(ctx context.Context, s service, requests <-chan request) (err error) {
		for next := range requests {
			if next.write {
				err = rows.write(ctx, s, next.key)
			} else {
				err = rows.read(ctx, s, next.key)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	queues := make([]chan request, len(fleet))
	for i, s := range fleet {
		queues[i] = make(chan request, 4*requestsAtOnce)
		for range requestsAtOnce {
			workers.Go(func() error { return serve(ctx, s, queues[i]) })
		}
	}
	dealer, writer := keys.Random(3), keys.Random(4)
	rig.Pace(ctx, len(r.reads), r.rate(), func(i int) {
		select {
		case queues[dealer.IntN(len(queues))] <- request{r.reads[i], writer.Float64() < writes}:
		case <-ctx.Done():
		}
	})
	for _, queue := range queues {
		close(queue)
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	return r.Context().Err()
}
