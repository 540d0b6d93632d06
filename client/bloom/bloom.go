// Package bloom keeps reads of keys that do not exist away from a Cache's
// loader, with a Bloom filter in this process's memory.
//
// While its client is linked to the cluster, the filter learns of the keys that any
// writer invalidates. Each process builds its own; package redisbloom has one that
// the fleet shares.
package bloom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/client/internal/sieve"
)

var (
	// ErrRebuilding refuses a rebuild while another runs.
	ErrRebuilding = errors.New("hotkey: the Bloom filter is already being rebuilt")
	// ErrInterrupted ends a rebuild whose result could lack some keys. Try again.
	ErrInterrupted = errors.New("hotkey: the new Bloom filter was dropped while it was being built")
)

// Source passes every key that exists to add, whole and one call at a time. It
// must see all rows that were committed before it was called: query inside it,
// and not on a lagging replica.
type Source func(ctx context.Context, add func(key string)) error

// Config sizes a filter.
type Config struct {
	// Capacity is how many keys it is made for. With more it lets more absent
	// keys through, but hides none.
	Capacity int
	// FalsePositiveRate is the part of absent keys that a full filter lets
	// through. The default, 0.01, costs 1.2 bytes for each key.
	FalsePositiveRate float64
}

// Filter is a client.Tier that answers ErrNotFound for keys that it does not
// hold. Until its first Rebuild it lets every read through.
type Filter[V any] struct {
	bits, hashes uint
	rebuilding   sync.Mutex

	mu         sync.RWMutex
	live, next *bloom.BloomFilter // in use and being built; either may be nil
}

// New returns a filter that has yet to be built.
func New[V any](config Config) (*Filter[V], error) {
	bits, hashes, err := sieve.Size(config.Capacity, config.FalsePositiveRate)
	if err != nil {
		return nil, fmt.Errorf("hotkey: bloom.Config: %w", err)
	}
	return &Filter[V]{bits: bits, hashes: hashes}, nil
}

// Describe says that this is a filter, private to its process.
func (f *Filter[V]) Describe() client.TierInfo { return client.TierInfo{Filter: true} }

// Rebuild replaces the filter's keys with those of source, and those that are
// added meanwhile. Reads use the old keys until it has succeeded.
func (f *Filter[V]) Rebuild(ctx context.Context, source Source) error {
	if !f.rebuilding.TryLock() {
		return ErrRebuilding
	}
	defer f.rebuilding.Unlock()
	built := bloom.New(f.bits, f.hashes)
	f.setNext(bloom.New(f.bits, f.hashes))
	defer f.setNext(nil)
	// A source that is cancelled may stop early and not say so.
	if err := cmp.Or(source(ctx, func(key string) { built.AddString(key) }), ctx.Err()); err != nil {
		return fmt.Errorf("hotkey: rebuild the Bloom filter: %w", err)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.next == nil {
		return ErrInterrupted
	}
	built.BitSet().InPlaceUnion(f.next.BitSet())
	f.live = built
	return nil
}

func (f *Filter[V]) setNext(next *bloom.BloomFilter) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next = next
}

// Add lets keys through from now on. Cache.Invalidate and Cache.Update call it.
func (f *Filter[V]) Add(keys ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, filter := range []*bloom.BloomFilter{f.live, f.next} {
		if filter == nil {
			continue
		}
		for _, key := range keys {
			filter.AddString(key)
		}
	}
}

func (f *Filter[V]) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	absent := make([]bool, len(requests))
	f.mu.RLock()
	for i, request := range requests {
		absent[i] = f.live != nil && !f.live.TestString(request.Key)
	}
	f.mu.RUnlock()
	return sieve.Fetch(ctx, requests, absent, next)
}

// Delete adds the keys: they were written, so they may now exist.
func (f *Filter[V]) Delete(_ context.Context, keys []string) error {
	f.Add(keys...)
	return nil
}

// Clear lets every read through until the next Rebuild: any key may now exist.
func (f *Filter[V]) Clear(context.Context, string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.live, f.next = nil, nil
	return nil
}
