package demo

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client"
)

const (
	prefix, stockPrefix, pagePrefix, checkoutPrefix = "product:", "stock:", "page:", "checkout:"

	pageSize  = 1 << 20
	stockSize = 8
)

// fleet is the shop's servers, each with its percentage of the visits.
var fleet = []struct {
	name  string
	share int
}{{"web-1", 15}, {"web-2", 13}, {"web-3", 10}, {"mobile-1", 38}, {"mobile-2", 19}, {"partner-api", 5}}

// shop is some servers, each with an SDK client, in front of one database.
type shop struct {
	servers []server
	sold    ledger
	page    []byte
	price   atomic.Int64 // the database: all products cost the same
	events  chan client.Event
	fills   chan fill
	stop    context.CancelFunc
	watcher sync.WaitGroup
}

type server struct {
	name   string
	client *client.Client
	prices *client.Cache[int64]
	pages  *client.Cache[[]byte]
}

// fill is a server's first load of the sale's product since it heard that it is hot.
type fill struct {
	server string
	at     time.Time
}

func openShop(ctx context.Context, config client.Config) (*shop, error) {
	s := &shop{
		sold: ledger{byServer: map[string]int{}}, page: make([]byte, pageSize),
		events: make(chan client.Event), fills: make(chan fill, len(fleet)),
	}
	ctx, s.stop = context.WithCancel(ctx)
	for _, member := range fleet {
		config.Name = member.name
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
	prices, pricesErr := client.NewCache(c, client.CacheConfig[int64]{
		Prefix: prefix,
		Load: func(_ context.Context, key string) (int64, error) {
			if key == saleKey && c.IsHot(key) {
				filled.Do(func() { s.fills <- fill{config.Name, time.Now()} })
			}
			return s.price.Load(), nil
		},
	})
	pages, pagesErr := client.NewCache(c, client.CacheConfig[[]byte]{
		Prefix: pagePrefix, Immutable: true,
		Load: func(context.Context, string) ([]byte, error) { return s.page, nil },
	})
	s.servers = append(s.servers, server{config.Name, c, prices, pages})
	if err := errors.Join(pricesErr, pagesErr); err != nil {
		return err
	}
	return c.WaitReady(ctx)
}

// next picks a server by its share.
func (s *shop) next() server {
	i := 0
	for left := rand.N(100); left >= fleet[i].share; i++ {
		left -= fleet[i].share
	}
	return s.servers[i]
}

func (s *shop) serve(ctx context.Context, v visit) (err error) {
	server := s.next()
	switch v.action {
	case readPrice:
		if v.key == saleKey {
			s.sold.add(server.name)
		}
		_, err = server.prices.Get(ctx, v.key)
	case readPage:
		_, err = server.pages.Get(ctx, v.key)
	case countStock:
		server.client.Observe(v.key)
	case takeStock:
		server.client.ObserveWrite(v.key, stockSize)
	case checkOut:
		server.client.Allow(v.key)
	}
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
