package compat_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"
)

func goRedis(protocol int) func(*testing.T, target) driver {
	return func(t *testing.T, to target) driver {
		rdb := redis.NewUniversalClient(&redis.UniversalOptions{
			Addrs: []string{to.addr()}, IsClusterMode: to.Topology == cluster, MasterName: to.Master,
			Protocol: protocol, Password: to.Password, DB: to.DB, ClientName: "compat", ReadTimeout: patience,
		})
		t.Cleanup(func() { rdb.Close() })
		var subscription *redis.PubSub
		return func(operation string, args ...string) ([]string, error) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			switch operation {
			case "get":
				cmd := rdb.Do(ctx, "get", args[0])
				return goRedisValues([]redis.Cmder{cmd}, cmd.Err())
			case "set":
				return nil, rdb.Set(ctx, args[0], args[1], 0).Err()
			case "pipeline":
				return goRedisValues(rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
					for _, key := range args {
						pipe.Do(ctx, "get", key)
					}
					return nil
				}))
			case "transaction":
				return goRedisValues(rdb.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
					pipe.Do(ctx, "incr", args[0])
					pipe.Do(ctx, "get", args[0])
					return nil
				}))
			case "pop":
				popped, err := rdb.BLPop(ctx, patience, args[0]).Result()
				if err != nil {
					return nil, err
				}
				return popped[1:], nil
			case "subscribe":
				subscription = rdb.Subscribe(ctx, args[0])
				_, err := subscription.Receive(ctx)
				return nil, err
			default:
				defer subscription.Close()
				message, err := subscription.ReceiveMessage(ctx)
				if err != nil {
					return nil, err
				}
				return []string{message.Payload}, nil
			}
		}
	}
}

func goRedisValues(cmds []redis.Cmder, err error) (values []string, _ error) {
	if err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	for _, cmd := range cmds {
		value := cmd.(*redis.Cmd).Val()
		if value == nil {
			value = ""
		}
		values = append(values, fmt.Sprint(value))
	}
	return values, nil
}
