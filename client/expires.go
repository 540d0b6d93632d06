package client

import (
	"context"
	"time"
)

// ending adds to what fetch returns the end that expires gives each value.
func ending[V any](fetch Fetch[V], expires func(string, V) time.Time) Fetch[V] {
	if expires == nil {
		return fetch
	}
	return func(ctx context.Context, requests []Request) []Result[V] {
		results := fetch(ctx, requests)
		for i := range results {
			result := &results[i]
			if result.Err != nil {
				continue
			}
			result.ends = expires(requests[i].Key, result.Value)
			if !result.ends.IsZero() && (result.Expires.IsZero() || result.ends.Before(result.Expires)) {
				result.Expires = result.ends
			}
		}
		return results
	}
}
