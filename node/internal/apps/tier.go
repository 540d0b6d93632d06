package apps

import (
	"fmt"
	"strings"
	"time"

	"github.com/hotkey/hotkey/detector"
)

const maxStoreName = 200

// tierID tells one tier of an app from another.
type tierID struct {
	prefix string
	store  string // empty for a tier that each client has to itself
	filter bool
}

func (id tierID) check(ttl time.Duration) error {
	switch {
	case len(id.store) > maxStoreName:
		return fmt.Errorf("the name of a tier's store is longer than %d bytes", maxStoreName)
	case len(id.prefix) > detector.MaxKeyLen:
		return fmt.Errorf("a tier's prefix is longer than %d bytes", detector.MaxKeyLen)
	case ttl < 0:
		return fmt.Errorf("the TTL of the store %q is negative", id.store)
	}
	return nil
}

func (id tierID) isRedis() bool { return !id.filter && strings.HasPrefix(id.store, "redis:") }

func (id tierID) size() int { return len(id.prefix) + len(id.store) }

// tier is one that clients have, or a store that they had. Its app's lock guards it.
type tier struct {
	tierID
	links map[*Link]struct{}
	ttl   time.Duration // the longest that any client has given
	// seen is when a client last had it, on any node. It is zero if unknown.
	seen time.Time
	// unlinked is since when this node has known it without a link.
	unlinked time.Time
}

// lasting reports whether the tier can hold anything once its clients are gone.
func (t *tier) lasting() bool { return t.store != "" && t.ttl > 0 }

func (t *tier) emptied(watched time.Time) bool {
	return len(t.links) == 0 && time.Since(later(t.seen, watched)) >= t.ttl
}
