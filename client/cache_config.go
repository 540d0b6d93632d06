package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/hotkey/hotkey/client/internal/writes"
	"github.com/hotkey/hotkey/internal/clock"
)

// Keep says which keys a Cache keeps in local memory. Both kinds are kept fresh alike.
type Keep uint8

const (
	// KeepHot keeps the keys that are hot across the fleet. It takes little
	// memory, and most writes wait for no client.
	KeepHot Keep = iota
	// KeepAll keeps every key that is read, as far as MaxEntries and MaxBytes
	// allow, with hot keys before the others. It saves the most loads.
	KeepAll
)

// CacheConfig configures a Cache. It needs Load or LoadMany; all else has a default.
type CacheConfig[V any] struct {
	// Prefix says which keys the cache serves and fills. Its methods and its
	// loaders take the whole key.
	Prefix string
	// Keep says which of them stay in local memory. Default: KeepHot.
	Keep Keep

	// Load reads one key from the origin, and returns ErrNotFound if there is no
	// such row. Its result is shared, so its context has none of a caller's
	// values: whatever decides the result must be in the key. To read through a
	// cache itself, it must pass that context on.
	Load func(ctx context.Context, key string) (V, error)
	// LoadMany reads up to 1,000 keys at once, and leaves out those not found.
	LoadMany func(ctx context.Context, keys []string) (map[string]V, error)
	// LoadTimeout bounds a load. That of a cold key is cancelled sooner, once all
	// its readers have given up. Default: 10 s.
	LoadTimeout time.Duration
	// LoadContext may copy values from the caller that starts a load into the load's
	// context. A result must never depend on them. One that does passes every test
	// while its key is cold, and goes to other callers once it is hot; and fills and
	// refreshes have no caller. For traces, set Config.Tracer instead.
	LoadContext func(load, caller context.Context) context.Context

	// TTL bounds the age of a value, and so the harm of a write that nobody
	// invalidates. Each value lives for a random 90 to 100% of it, and that of
	// a hot key that is being read is refreshed before that. Default: 30 s.
	TTL time.Duration
	// NotFoundTTL is the TTL of ErrNotFound. Default: 2 s, or TTL if that is less.
	NotFoundTTL time.Duration
	// Expires returns the end of a value that has its own, such as a price in a sale,
	// or zero for none. From then on no copy is served, from memory or from any tier.
	// It only shortens the TTL. A value that is loaded past its end goes to its readers
	// and is not kept, so return zero for an end that the value already reflects.
	Expires func(key string, value V) time.Time
	// ServeStale serves a value for up to this long past its TTL, while one
	// refresh runs or the origin fails. It never serves an invalidated value, nor
	// one whose invalidation may have been missed, nor one past its Expires.
	ServeStale time.Duration

	// Clone copies a value for each reader. If V holds pointers, slices or maps,
	// set either this or Immutable, which promises that nobody changes a value.
	Clone     func(V) V
	Immutable bool

	// MaxEntries caps the values held; the least read go first. Default: 10,000.
	MaxEntries int
	// MaxBytes caps the sum of Weigh over those values. Default: 64 MiB.
	MaxBytes int64
	// Weigh returns the bytes of an entry. The default estimates them, by walking
	// the value once as it is loaded. Set it if values point to anything that changes.
	// It is called only for values that are kept, and is their size for the cluster.
	Weigh func(key string, value V) int64

	// FillOnRead loads a hot key at its first read here, not as soon as it turns
	// hot. That saves loads where each key is read by few clients.
	FillOnRead bool
	// FillRate caps the fills a second of all clients together, for this cache.
	// The hottest keys go first, and a read never waits for a fill. Default: 1,000.
	FillRate int
	// MaxBackgroundLoads caps the fills and refreshes that run at once. Default: 16.
	MaxBackgroundLoads int

	// Tiers stand between local memory and the loader, nearest first.
	Tiers []Tier[V]
	// InvalidateAgainAfter repeats each invalidation after this long, for loaders
	// that read a lagging database replica. 500 ms is customary.
	InvalidateAgainAfter time.Duration
}

func (c CacheConfig[V]) withDefaults() CacheConfig[V] {
	c.LoadTimeout = min(cmp.Or(c.LoadTimeout, 10*time.Second), clock.Forever)
	c.TTL = cmp.Or(c.TTL, 30*time.Second)
	c.NotFoundTTL = cmp.Or(c.NotFoundTTL, min(2*time.Second, c.TTL))
	c.MaxEntries = cmp.Or(c.MaxEntries, 10_000)
	c.MaxBytes = cmp.Or(c.MaxBytes, 64<<20)
	c.FillRate = cmp.Or(c.FillRate, 1000)
	c.MaxBackgroundLoads = cmp.Or(c.MaxBackgroundLoads, 16)
	c.Tiers = slices.Clone(c.Tiers)
	c.TTL, c.NotFoundTTL, c.ServeStale = min(c.TTL, clock.Forever), min(c.NotFoundTTL, clock.Forever), min(c.ServeStale, clock.Forever)
	return c
}

func (c CacheConfig[V]) check() error {
	for _, field := range []struct {
		name  string
		value int64
	}{
		{"LoadTimeout", int64(c.LoadTimeout)}, {"TTL", int64(c.TTL)}, {"NotFoundTTL", int64(c.NotFoundTTL)},
		{"ServeStale", int64(c.ServeStale)}, {"InvalidateAgainAfter", int64(c.InvalidateAgainAfter)},
		{"MaxEntries", int64(c.MaxEntries)}, {"MaxBytes", c.MaxBytes},
		{"FillRate", int64(c.FillRate)}, {"MaxBackgroundLoads", int64(c.MaxBackgroundLoads)},
	} {
		if field.value < 0 {
			return fmt.Errorf("%s is negative", field.name)
		}
	}
	switch valueType := reflect.TypeFor[V](); {
	case c.Load == nil && c.LoadMany == nil:
		return errors.New("set Load or LoadMany")
	case len(c.Prefix) > MaxKeyLen:
		return fmt.Errorf("the prefix is longer than %d bytes", MaxKeyLen)
	case c.Keep > KeepAll:
		return errors.New("set Keep to KeepHot or KeepAll")
	case slices.Contains(c.Tiers, nil):
		return errors.New("a tier is nil")
	case len(c.Tiers) > writes.MaxTiers:
		return fmt.Errorf("a cache has at most %d tiers", writes.MaxTiers)
	case slices.ContainsFunc(c.Tiers, badlyNamed[V]):
		return fmt.Errorf("a tier's Store must be up to %d bytes of UTF-8", maxNameLen)
	case c.Clone != nil && c.Immutable:
		return errors.New("set Clone or Immutable, not both")
	case c.Clone == nil && !c.Immutable && sharesMemory(valueType):
		return fmt.Errorf("a %v holds pointers, slices or maps, which all readers of a key would share; set Clone, or Immutable if nobody changes a value", valueType)
	}
	return nil
}

func badlyNamed[V any](tier Tier[V]) bool {
	store := describe(tier).Store
	return len(store) > maxNameLen || !utf8.ValidString(store)
}

// sharesMemory reports whether a copy of a value can be used to change the original.
func sharesMemory(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer, reflect.Slice, reflect.Map, reflect.Chan, reflect.Func, reflect.Interface:
		return true
	case reflect.Array:
		return sharesMemory(t.Elem())
	case reflect.Struct:
		if t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
			return false
		}
		for field := range t.Fields() {
			if sharesMemory(field.Type) {
				return true
			}
		}
	}
	return false
}
