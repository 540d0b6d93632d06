package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/client/redistier"
	"github.com/hotkey/hotkey/internal/credentials"
)

// go-redis would print each failed dial, besides returning the error.
func init() { logging.Disable() }

// redisFlags say where the clients' Redis tier keeps its entries.
type redisFlags struct {
	RedisNamespace string `group:"Redis" env:"-" placeholder:"NAME" help:"Delete the entries of this Namespace from Redis first, for when no client runs that could."`
	Redis          string `group:"Redis" env:"-" placeholder:"URL" help:"redis://HOST:PORT or rediss:// of a server or of any member of a Cluster, or of a sentinel with ?master_name=NAME. Default: $$HOTKEY_REDIS."`
	RedisTLSCA     string `group:"Redis" name:"redis-tls-ca" placeholder:"FILE" help:"The authorities of Redis's certificates. Default: the system's."`
	RedisTLSCert   string `group:"Redis" name:"redis-tls-cert" placeholder:"FILE" help:"A client certificate for Redis."`
	RedisTLSKey    string `group:"Redis" name:"redis-tls-key" placeholder:"FILE" help:"The key of --redis-tls-cert."`
}

// Validate lets the variable keep a password off the command line, but never ask for a delete by itself.
func (f *redisFlags) Validate() error {
	if f.RedisNamespace != "" {
		f.Redis = cmp.Or(f.Redis, os.Getenv("HOTKEY_REDIS"))
	}
	if (f.Redis == "") != (f.RedisNamespace == "") {
		return errors.New("--redis and --redis-namespace must be used together")
	}
	return nil
}

// deleteFromRedis returns how many entries and copies it found, and in which database.
func (f *redisFlags) deleteFromRedis(ctx context.Context, keys, prefixes []string) (found uint64, database int, err error) {
	rdb, err := f.open()
	if err != nil {
		return 0, 0, err
	}
	defer rdb.Close()
	tier, err := redistier.New[struct{}](rdb, redistier.Config{Namespace: f.RedisNamespace, Timeout: callTimeout, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return 0, 0, err
	}
	err = tier.Delete(ctx, keys)
	for _, prefix := range prefixes {
		if err == nil {
			err = tier.Clear(ctx, prefix)
		}
	}
	if redis.HasErrorPrefix(err, "unknown command") && rdb.Do(ctx, "sentinel", "masters").Err() == nil {
		return 0, 0, errors.New("this is a sentinel; add ?master_name=NAME")
	}
	if server, ok := rdb.(*redis.Client); ok {
		database = server.Options().DB
	}
	return tier.Stats().Deleted, database, err
}

// makesUpFor reports whether an invalidation failed only at this namespace, in one
// Redis with this database. The address cannot be compared, as it may be a tunnel's.
func (f *redisFlags) makesUpFor(err error, database int) bool {
	ours := regexp.MustCompile("^redis:" + regexp.QuoteMeta(f.RedisNamespace) + `(?:\+copies)?@(.*?(?:/(\d+))?)$`)
	places := map[string]bool{}
	for _, detail := range status.Convert(err).Details() {
		store, _ := detail.(*errdetails.ResourceInfo)
		name := ours.FindStringSubmatch(store.GetResourceName())
		if name == nil || name[2] != "" && name[2] != strconv.Itoa(database) {
			return false
		}
		places[name[1]] = true
	}
	return len(places) == 1
}

// open needs no client for a Cluster with one address, as the tier finds the other members.
func (f *redisFlags) open() (redis.UniversalClient, error) {
	query, err := redisQuery(f.Redis)
	switch {
	case err != nil:
		return nil, err
	case query.Has("master_name"):
		options, err := redis.ParseFailoverURL(f.Redis)
		if err == nil {
			options.TLSConfig, err = f.secure(options.TLSConfig)
		}
		return connectRedis(redis.NewFailoverClient, options, err)
	case query.Has("addr"):
		options, err := redis.ParseClusterURL(f.Redis)
		if err == nil {
			options.TLSConfig, err = f.secure(options.TLSConfig)
		}
		return connectRedis(redis.NewClusterClient, options, err)
	default:
		options, err := redis.ParseURL(f.Redis)
		if err == nil {
			options.TLSConfig, err = f.secure(options.TLSConfig)
		}
		return connectRedis(redis.NewClient, options, err)
	}
}

func connectRedis[Options any, Client redis.UniversalClient](connect func(Options) Client, options Options, err error) (redis.UniversalClient, error) {
	if err != nil {
		return nil, err
	}
	return connect(options), nil
}

// redisQuery refuses a URL whose password has run into another part, where it
// would change the server, or be repeated in an error.
func redisQuery(address string) (url.Values, error) {
	parsed, err := url.Parse(address)
	if err == nil && parsed.Scheme != "" && parsed.Opaque == "" && parsed.Fragment == "" {
		query, err := url.ParseQuery(parsed.RawQuery)
		if err == nil && !strings.Contains(parsed.Path+strings.Join(slices.Collect(maps.Keys(query)), ""), "@") {
			return query, nil
		}
	}
	return nil, errors.New("not a URL such as redis://HOST:PORT; percent-encode a password")
}

func (f *redisFlags) secure(fromURL *tls.Config) (*tls.Config, error) {
	files := credentials.TLSFiles{CA: f.RedisTLSCA, Cert: f.RedisTLSCert, Key: f.RedisTLSKey}
	switch {
	case fromURL != nil:
		return files.Load(fromURL)
	case files != credentials.TLSFiles{}:
		return nil, errors.New("the --redis-tls flags need a URL that begins with rediss://")
	}
	return nil, nil
}
