// Package sieve has what the Bloom filter tiers have in common.
package sieve

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/hotkey/hotkey/client"
)

// maxBits is 128 MiB, which holds 112 million keys at 1%.
const maxBits = 1 << 30

// Size returns the dimensions of a filter. A rate of zero means 1%.
func Size(capacity int, falsePositiveRate float64) (bits, hashes uint, err error) {
	rate := cmp.Or(falsePositiveRate, 0.01)
	if capacity < 1 {
		return 0, 0, errors.New("set Capacity to the number of keys that the filter must hold")
	}
	if inRange := rate >= 1e-9 && rate <= 0.5; !inRange { // NaN is not
		return 0, 0, fmt.Errorf("FalsePositiveRate is %v, not between 1e-9 and 0.5; 0.01 means 1%%", rate)
	}
	// Each key needs more than a bit, so a capacity that is cut here is refused all the same.
	if bits, hashes = bloom.EstimateParameters(uint(min(capacity, maxBits)), rate); bits > maxBits {
		return 0, 0, fmt.Errorf("%d keys at a FalsePositiveRate of %v need more than the limit of 128 MiB", capacity, rate)
	}
	return bits, hashes, nil
}

// Fetch answers ErrNotFound for the requests that are absent, and asks next for the rest.
func Fetch[V any](ctx context.Context, requests []client.Request, absent []bool, next client.Fetch[V]) []client.Result[V] {
	var passed []client.Request
	for i, request := range requests {
		if !absent[i] {
			passed = append(passed, request)
		}
	}
	var loaded []client.Result[V]
	if len(passed) > 0 {
		loaded = next(ctx, passed)
	}
	results := make([]client.Result[V], len(requests))
	for i := range results {
		if absent[i] {
			results[i].Err = client.ErrNotFound
		} else {
			results[i], loaded = loaded[0], loaded[1:]
		}
	}
	return results
}
