package main

import (
	"context"
	"sync"
)

type loader = func(ctx context.Context, key string) (string, error)

// handOff does the least that lets a reader return when its context ends, whatever
// its loader does: it calls the loader on another goroutine. That is the floor of a miss.
func handOff(b *bench, load loader) loader {
	type worker struct {
		keys   chan string
		loaded chan error
		value  string
	}
	var mu sync.Mutex
	var all []*worker
	idle := sync.Pool{New: func() any {
		w := &worker{keys: make(chan string, 1), loaded: make(chan error, 1)}
		go func() {
			var err error
			for key := range w.keys {
				w.value, err = load(context.Background(), key)
				w.loaded <- err
			}
		}()
		mu.Lock()
		defer mu.Unlock()
		all = append(all, w)
		return w
	}}
	b.Cleanup(func() {
		for _, w := range all {
			close(w.keys)
		}
	})
	return func(ctx context.Context, key string) (string, error) {
		w := idle.Get().(*worker)
		w.keys <- key
		select {
		case err := <-w.loaded:
			defer idle.Put(w)
			return w.value, err
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}
