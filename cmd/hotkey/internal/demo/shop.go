package demo

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client"
)

const (
	prefix  = "product:"
	servers = 6
)

// shop is some web servers, each with an SDK client, in front of one database.
type shop struct {
	servers []server
	turn    int
	price   atomic.Int64 // the database: all products cost the same
	events  chan client.Event
	fills   chan fill
	stop    context.CancelFunc
	watcher sync.WaitGroup
}

type server struct {
	client *client.Client
	prices *client.Cache[int64]
}

// fill is a server's first load of the sale's product since it heard that it is hot.
type fill struct {
	server string
	at     time.Time
}

func openShop(ctx context.Context, config client.Config) (*shop, error) {
	s := &shop{events: make(chan client.Event), fills: make(chan fill, servers)}
	ctx, s.stop = context.WithCancel(ctx)
	for i := range servers {
		config.Name = fmt.Sprint("web-", i+1)
		if err := s.addServer(ctx, config); err != nil {
			s.close()
			return nil, err
		}
	}
	s.watcher.Go(func() {
		for event := range s.servers[0].client.Watch(ctx) {
			select {
			case s.events <- event:
			case <-ctx.Done():
			}
		}
	})
	return s, nil
}

func (s *shop) addServer(ctx context.Context, config client.Config) error {
	c, err := client.New(config)
	if err != nil {
		return err
	}
	var filled sync.Once
	prices, err := client.NewCache(c, client.CacheConfig[int64]{
		Prefix: prefix,
		Load: func(_ context.Context, key string) (int64, error) {
			if key == saleKey && c.IsHot(key) {
				filled.Do(func() { s.fills <- fill{config.Name, time.Now()} })
			}
			return s.price.Load(), nil
		},
	})
	s.servers = append(s.servers, server{c, prices})
	if err != nil {
		return err
	}
	return c.WaitReady(ctx)
}

// next picks a server, as a load balancer would.
func (s *shop) next() server {
	s.turn = (s.turn + 1) % len(s.servers)
	return s.servers[s.turn]
}

func (s *shop) read(ctx context.Context, key string) error {
	_, err := s.next().prices.Get(ctx, key)
	return err
}

func (s *shop) isHot(key string) bool { return s.servers[0].client.IsHot(key) }

func (s *shop) reprice(ctx context.Context, key string) error {
	return s.next().prices.Update(ctx, key, func(context.Context) error {
		s.price.Add(1)
		return nil
	})
}

// totals count from the start. Loads are all that the database saw, fills included.
type totals struct{ reads, hits, loads uint64 }

func (s *shop) totals() (t totals) {
	for _, server := range s.servers {
		stats := server.prices.Stats()
		t.reads, t.hits, t.loads = t.reads+stats.Hits+stats.Misses, t.hits+stats.Hits, t.loads+stats.Loads
	}
	return t
}

func (s *shop) close() {
	s.stop()
	s.watcher.Wait()
	for _, server := range s.servers {
		_ = server.client.Close() // nobody needs the last counts of a demo
	}
}
