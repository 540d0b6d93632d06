package recipes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hotkey/hotkey/client"
)

// TableTier shares costly values among processes, as JSON in the table cached.
type TableTier[V any] struct {
	DB *pgxpool.Pool
	// Name is the same in all processes that use this database, and in no others.
	Name string
	TTL  time.Duration
}

func (t TableTier[V]) Describe() client.TierInfo {
	return client.TierInfo{Store: "postgres:" + t.Name, TTL: t.TTL}
}

func (t TableTier[V]) Fetch(ctx context.Context, requests []client.Request, next client.Fetch[V]) []client.Result[V] {
	results := make([]client.Result[V], len(requests))
	for i, request := range requests {
		results[i] = t.fetchOne(ctx, request, next)
	}
	return results
}

// fetchOne ignores the table's errors: without the table, the value is loaded.
func (t TableTier[V]) fetchOne(ctx context.Context, request client.Request, next client.Fetch[V]) (result client.Result[V]) {
	var value []byte
	key := []byte(request.Key) // a key is any bytes, which a text column would refuse
	const get = "SELECT value, expires FROM cached WHERE key = $1 AND value IS NOT NULL AND expires > now()"
	if t.DB.QueryRow(ctx, get, key).Scan(&value, &result.Expires) == nil && json.Unmarshal(value, &result.Value) == nil {
		return result
	}

	// A Delete during the load removes the claim, and then the old value is not stored.
	claim, expires := rand.Text(), time.Now().Add(t.TTL)
	const reserve = "INSERT INTO cached VALUES ($1, $2, NULL, $3) ON CONFLICT (key) DO UPDATE SET claim = $2, value = NULL, expires = $3"
	_, claimErr := t.DB.Exec(ctx, reserve, key, claim, expires)
	result = next(ctx, []client.Request{request})[0]
	if !result.Expires.IsZero() && result.Expires.Before(expires) {
		expires = result.Expires
	}
	if value, err := json.Marshal(result.Value); err == nil && result.Err == nil && claimErr == nil {
		_, _ = t.DB.Exec(ctx, "UPDATE cached SET value = $3, expires = $4 WHERE key = $1 AND claim = $2", key, claim, value, expires)
	}
	return result
}

func (t TableTier[V]) Delete(ctx context.Context, keys []string) error {
	raw := make([][]byte, len(keys))
	for i, key := range keys {
		raw[i] = []byte(key)
	}
	_, err := t.DB.Exec(ctx, "DELETE FROM cached WHERE key = ANY($1)", raw)
	return err
}

func (t TableTier[V]) Clear(ctx context.Context, prefix string) error {
	_, err := t.DB.Exec(ctx, "DELETE FROM cached WHERE position($1::bytea IN key) = 1", []byte(prefix))
	return err
}
