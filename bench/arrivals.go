package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/keys"
	"github.com/hotkey/hotkey/client"
)

// arrivals notes when each of a range of keys has reached all receivers.
type arrivals struct {
	first, receivers int
	keys             []arrival
}

type arrival struct {
	reached  atomic.Int64
	complete chan struct{}
	at       time.Time // set before complete is closed
}

// newArrivals expects the n keys that are numbered from first on.
func newArrivals(first, n, receivers int) *arrivals {
	a := &arrivals{first: first, receivers: receivers, keys: make([]arrival, n)}
	for i := range a.keys {
		a.keys[i].complete = make(chan struct{})
	}
	return a
}

// note says that a key has reached one more receiver.
func (a *arrivals) note(key string) {
	if i := keys.ID(key) - a.first; i >= 0 && i < len(a.keys) {
		if k := &a.keys[i]; k.reached.Add(1) == int64(a.receivers) {
			k.at = time.Now()
			close(k.complete)
		}
	}
}

// watch notes the keys that turn hot on some clients.
func (a *arrivals) watch(b *bench, clients []*client.Client) {
	for _, sdk := range clients {
		b.Go(func(ctx context.Context) {
			for event := range sdk.Watch(ctx) {
				if event.Hot && !event.Invalidated {
					a.note(event.Key)
				}
			}
		})
	}
}

func (a *arrivals) reached(id int) int { return int(a.keys[id-a.first].reached.Load()) }

// await returns when a key reached its last receiver.
func (a *arrivals) await(b *bench, id int) time.Time {
	k := &a.keys[id-a.first]
	select {
	case <-k.complete:
	case <-time.After(time.Minute):
	case <-b.Context().Done():
	}
	require.Equal(b, a.receivers, a.reached(id), "receivers of %s", keys.Name(id))
	<-k.complete
	return k.at
}
