package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/client/redisbloom"
	"github.com/hotkey/hotkey/client/redistier"
)

// redisStores does in one Redis what a linked client would.
type redisStores struct {
	rdb       redis.UniversalClient
	namespace string
}

// delete returns how many entries and copies it found.
func (r redisStores) delete(ctx context.Context, keys, prefixes []string) (found uint64, err error) {
	tier, err := redistier.New[struct{}](r.rdb, redistier.Config{Namespace: r.namespace, Timeout: callTimeout, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return 0, err
	}
	err = tier.Delete(ctx, keys)
	for _, prefix := range prefixes {
		if err == nil {
			err = tier.Clear(ctx, prefix)
		}
	}
	if redis.HasErrorPrefix(err, "unknown command") && r.rdb.Do(ctx, "sentinel", "masters").Err() == nil {
		return 0, errors.New("this is a sentinel; add ?master_name=NAME")
	}
	return tier.Stats().Deleted, err
}

// makeUpFor adds keys to the Bloom filters that an invalidation failed at, and returns
// their stores. It is not ok unless all that failed is those and our namespace, in one
// Redis with our database. The address cannot be compared, as ours may be a tunnel's.
func (r redisStores) makeUpFor(ctx context.Context, failed, keys []string) (added []string, ok bool, err error) {
	ours := regexp.MustCompile("^(?:redis:" + regexp.QuoteMeta(r.namespace) + `(?:\+copies)?|bloom:(.+))@(.*?(?:/(\d+))?)$`)
	places, filters := map[string]bool{}, map[string]string{}
	for _, store := range failed {
		parts := ours.FindStringSubmatch(store)
		if parts == nil || parts[3] != "" && parts[3] != r.database() {
			return nil, false, nil
		}
		if places[parts[2]] = true; parts[1] != "" {
			filters[store] = parts[1]
		}
	}
	// Only the tier's being there too shows that a filter is in this Redis.
	if len(places) != 1 || len(filters) == len(failed) {
		return nil, false, nil
	}
	for store, name := range filters {
		filter, err := redisbloom.New[struct{}](r.rdb, redisbloom.Config{Name: name, Capacity: 1, Timeout: callTimeout, Logger: slog.New(slog.DiscardHandler)})
		if err == nil {
			err = filter.Add(ctx, keys...)
		}
		if err != nil {
			return nil, false, fmt.Errorf("--redis: %w", err)
		}
		added = append(added, store)
	}
	return added, true, nil
}

func (r redisStores) database() string {
	if server, ok := r.rdb.(*redis.Client); ok {
		return strconv.Itoa(server.Options().DB)
	}
	return "0"
}

// failedStores returns the stores that an invalidation did not reach. "" stands for any that it does not name.
func failedStores(err error) (stores []string) {
	for _, detail := range status.Convert(err).Details() {
		store, _ := detail.(*errdetails.ResourceInfo)
		stores = append(stores, store.GetResourceName())
	}
	return stores
}

// failedOnlyAt reports whether an invalidation did all its work but for some stores.
func failedOnlyAt(err error, stores []string) bool {
	failed := failedStores(err)
	return len(failed) > 0 && !slices.ContainsFunc(failed, func(store string) bool { return !slices.Contains(stores, store) })
}
