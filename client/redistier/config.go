package redistier

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/clock"
)

// Config configures a Tier. It needs Namespace; all else has a default.
type Config struct {
	// Namespace begins the name of everything that the tier keeps in Redis. All
	// readers and writers of a key must use the same one.
	Namespace string
	// Place names the Redis to the cluster, which has one client with each name do
	// a writer's delete. The default is made of its addresses. Set it where they
	// mislead: the same address for Redis in two regions, two Sentinel groups, or a
	// proxy on each machine in front of one Redis.
	Place string

	// TTL bounds the life of an entry, and so the harm of a write that nobody
	// invalidates. Each entry lives for a random 80 to 100% of it. Default: 5 m.
	TTL time.Duration
	// NotFoundTTL is the TTL of client.ErrNotFound. Default: 5 s, or TTL if that is less.
	NotFoundTTL time.Duration

	// Timeout bounds each round trip to Redis, whatever the options of the
	// go-redis client. While Redis answers nobody, a read waits only a fifth of it,
	// or 100 ms, or as long as a load takes, whichever is most. Default: 500 ms.
	Timeout time.Duration
	// TokenTTL is how long others wait for a process that died while loading a
	// key. One that lives renews its token. Default: 2 s.
	TokenTTL time.Duration
	// MaxWait is how long a read waits for another's load before it loads for
	// itself. It is cut to half of the cache's LoadTimeout. Default: 5 s.
	MaxWait time.Duration
	// MaxLoads caps this tier's concurrent calls of the loader, so that losing
	// Redis does not take the origin down. Others wait their turn. Default: 64.
	MaxLoads int

	// Split picks the keys that are read from copies on several masters of a
	// Redis Cluster, such as SplitHot. Processes need not agree on it.
	Split func(client.Request) bool

	// Logger hears when Redis fails or refuses a command. The default is slog.Default.
	Logger *slog.Logger
}

// SplitHot is a Config.Split that splits the keys that are cached locally, which
// every client fetches at the same moment.
func SplitHot(request client.Request) bool { return request.Hot }

// Braces would put every key in one slot, and * or ? would widen a scan.
var validNamespace = regexp.MustCompile(`^[\w.:/-]{1,100}$`)

func (c Config) check() error {
	switch {
	case c.Namespace == "":
		return errors.New("a namespace is required")
	case !validNamespace.MatchString(c.Namespace):
		return fmt.Errorf("the namespace %q is not up to 100 letters, digits and _ . : / -", c.Namespace)
	case strings.Contains(c.Namespace+":", marker+":"):
		return fmt.Errorf("the namespace %q would lie inside another: %q ends a namespace", c.Namespace, marker)
	case c.MaxLoads < 0:
		return errors.New("MaxLoads is negative")
	}
	for name, value := range map[string]time.Duration{
		"TTL": c.TTL, "NotFoundTTL": c.NotFoundTTL, "Timeout": c.Timeout, "TokenTTL": c.TokenTTL, "MaxWait": c.MaxWait,
	} {
		if value != 0 && value < time.Millisecond {
			return fmt.Errorf("%s is %v, and must be at least 1ms", name, value)
		}
	}
	return nil
}

func (c Config) withDefaults() Config {
	c.TTL = cmp.Or(c.TTL, 5*time.Minute)
	c.NotFoundTTL = cmp.Or(c.NotFoundTTL, min(5*time.Second, c.TTL))
	c.Timeout = cmp.Or(c.Timeout, 500*time.Millisecond)
	c.TokenTTL = cmp.Or(c.TokenTTL, 2*time.Second)
	c.MaxWait = cmp.Or(c.MaxWait, 5*time.Second)
	c.MaxLoads = cmp.Or(c.MaxLoads, 64)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("namespace", c.Namespace)
	c.TTL, c.NotFoundTTL = min(c.TTL, clock.Forever), min(c.NotFoundTTL, clock.Forever)
	return c
}
