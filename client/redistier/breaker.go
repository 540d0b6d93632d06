package redistier

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"
)

const (
	failuresToOpen = 5
	probeAfter     = time.Second
)

// breaker spares reads the timeout while Redis is down. Deletes are always
// tried, because other processes may still reach Redis.
type breaker = gobreaker.TwoStepCircuitBreaker[struct{}]

func newBreaker(config Config) *breaker {
	var lastFailure error // gobreaker calls these functions under its lock
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     probeAfter,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= failuresToOpen },
		// The caller gave up, or Redis is full and still serves what it has.
		IsExcluded: func(err error) bool {
			return errors.Is(err, context.Canceled) || err == context.DeadlineExceeded || //nolint:errorlint // a dial's timeout matches it too
				err != nil && strings.Contains(err.Error(), "OOM command not allowed")
		},
		IsSuccessful: func(err error) bool {
			lastFailure = err
			return err == nil
		},
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				config.Logger.Warn("hotkey: Redis is failing, so reads go to the origin", "namespace", config.Namespace, "error", withoutKeys(lastFailure))
			} else if to == gobreaker.StateClosed {
				config.Logger.Info("hotkey: Redis is back", "namespace", config.Namespace)
			}
		},
	})
}

// withoutKeys cuts the errors in which Redis may quote a key, as keys can be secrets.
func withoutKeys(err error) string {
	text := err.Error()
	if _, fromRedis := errors.AsType[redis.Error](err); fromRedis {
		text, _, _ = strings.Cut(text, " '")
	}
	return text
}
