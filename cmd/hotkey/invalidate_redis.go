package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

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
