package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/hotkey/hotkey/client/redistier"
)

// go-redis would print each failed dial, besides returning the error.
func init() { logging.Disable() }

// redisFlags say where the clients' Redis tier keeps its entries.
type redisFlags struct {
	Redis          string `and:"redis" placeholder:"URL" help:"Delete the entries from Redis first: redis://HOST:PORT of a server or of any member of a Cluster, or of a sentinel with ?master_name=NAME."`
	RedisNamespace string `and:"redis" placeholder:"NAME" help:"The Namespace of the clients' Redis tier."`
}

// deleteFromRedis returns how many entries and copies it found.
func (f *redisFlags) deleteFromRedis(ctx context.Context, keys, prefixes []string) (found uint64, err error) {
	rdb, err := openRedis(ctx, f.Redis)
	if err != nil {
		return 0, err
	}
	defer rdb.Close()
	tier, err := redistier.New[struct{}](rdb, redistier.Config{Namespace: f.RedisNamespace, Timeout: callTimeout})
	if err != nil {
		return 0, err
	}
	if err := tier.Delete(ctx, keys); err != nil {
		return 0, err
	}
	for _, prefix := range prefixes {
		if err := tier.Clear(ctx, prefix); err != nil {
			return 0, err
		}
	}
	return tier.Stats().Deleted, nil
}

func openRedis(ctx context.Context, address string) (redis.UniversalClient, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme == "" || parsed.Opaque != "" {
		// The error would repeat the URL, with its password.
		return nil, errors.New("not a URL such as redis://HOST:PORT; percent-encode a password")
	}
	switch query := parsed.Query(); {
	case query.Has("master_name"):
		options, err := redis.ParseFailoverURL(address)
		if err != nil {
			return nil, err
		}
		return redis.NewFailoverClient(options), nil
	case !query.Has("addr"):
		options, err := redis.ParseURL(address)
		if err != nil {
			return nil, err
		}
		switch mode, err := redisMode(ctx, *options); {
		case err != nil:
			return nil, err
		case mode == "sentinel":
			return nil, fmt.Errorf("%s is a sentinel; add ?master_name=NAME", options.Addr)
		case mode != "cluster":
			return redis.NewClient(options), nil
		}
	}
	options, err := redis.ParseClusterURL(address)
	if err != nil {
		return nil, err
	}
	return redis.NewClusterClient(options), nil
}

// redisMode asks with HELLO, which no ACL forbids.
func redisMode(ctx context.Context, options redis.Options) (string, error) {
	options.ContextTimeoutEnabled = true
	rdb := redis.NewClient(&options)
	defer rdb.Close()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello", rdb.Options().Protocol)
	if err := rdb.Process(ctx, hello); err != nil {
		return "", fmt.Errorf("cannot use %s: %w", options.Addr, err)
	}
	return fmt.Sprint(hello.Val()["mode"]), nil
}
