package compat_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"
)

const ownCache, noOwnCache = true, false

func rueidisWith(cache bool) func(*testing.T, target) driver {
	return func(t *testing.T, to target) driver {
		c, err := rueidis.NewClient(rueidis.ClientOption{
			InitAddress: []string{to.addr()}, Sentinel: rueidis.SentinelOption{MasterSet: to.Master},
			DisableCache: !cache, Password: to.Password, SelectDB: to.DB, ClientName: "compat",
		})
		require.NoError(t, err)
		t.Cleanup(c.Close)
		messages, unsubscribe := make(chan string, 1), func() {}
		return func(operation string, args ...string) ([]string, error) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			switch operation {
			case "get", "pipeline":
				var values []string
				for _, result := range rueidisGets(ctx, c, cache, args) {
					value, err := result.ToString()
					if err != nil && !rueidis.IsRedisNil(err) {
						return nil, err
					}
					values = append(values, value)
				}
				return values, nil
			case "set":
				return nil, c.Do(ctx, c.B().Set().Key(args[0]).Value(args[1]).Build()).Error()
			case "transaction":
				results := c.DoMulti(ctx, c.B().Multi().Build(), c.B().Incr().Key(args[0]).Build(), c.B().Get().Key(args[0]).Build(), c.B().Exec().Build())
				executed, err := results[3].ToAny()
				if err != nil {
					return nil, err
				}
				return []string{fmt.Sprint(executed.([]any)[0]), fmt.Sprint(executed.([]any)[1])}, nil
			case "pop":
				popped, err := c.Do(ctx, c.B().Blpop().Key(args[0]).Timeout(0).Build()).AsStrSlice()
				if err != nil {
					return nil, err
				}
				return popped[1:], nil
			case "subscribe":
				subscriber, _ := c.Dedicate()
				subscriber.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(m rueidis.PubSubMessage) { messages <- m.Message }})
				unsubscribe = subscriber.Close
				return nil, subscriber.Do(ctx, c.B().Subscribe().Channel(args[0]).Build()).Error()
			default:
				defer unsubscribe()
				select {
				case message := <-messages:
					return []string{message}, nil
				case <-ctx.Done():
					return nil, ctx.Err()
				}
			}
		}
	}
}

func rueidisGets(ctx context.Context, c rueidis.Client, cache bool, keys []string) []rueidis.RedisResult {
	if cache {
		var gets []rueidis.CacheableTTL
		for _, key := range keys {
			gets = append(gets, rueidis.CT(c.B().Get().Key(key).Cache(), time.Hour))
		}
		return c.DoMultiCache(ctx, gets...)
	}
	var gets rueidis.Commands
	for _, key := range keys {
		gets = append(gets, c.B().Get().Key(key).Build())
	}
	return c.DoMulti(ctx, gets...)
}
