package hotset

import (
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/limit"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/ring"
)

// state says why a key is hot.
type state uint8

const (
	// announced: a linked node holds it hot.
	announced state = iota
	// orphaned: the node that announced it is gone, or owns it no more. It waits
	// for an owner to adopt it.
	orphaned
	// counted: the client's own count made it hot, in standalone mode or while its
	// owner was out of reach.
	counted
)

// neverRead is further back than any window reaches.
const neverRead = -detector.MaxWindow

// Key is a key that is hot on this client. It is kept small, as every client makes one for every such key.
type Key struct {
	name string
	use  atomic.Pointer[use]
	// The set's lock guards the pointer, which is nil once the key has cooled.
	*standing
}

// standing is why and how a key is hot. The keys that come together share one, so only Key.edit may change it.
type standing struct {
	state     state
	pinned    bool    // by a pin, which is not the client's to pass on
	fleetRate float32 // reads a second, when it turned hot here
	rule      *detector.Rule
	claims    *claims // while announced
}

// edit gives the key a standing of its own, and returns it.
func (k *Key) edit() *standing {
	k.standing = new(*k.standing)
	return k.standing
}

func (k *Key) cooled() bool { return k.standing == nil }

// Name returns the key itself.
func (k *Key) Name() string { return k.name }

func (k *Key) hash() uint64 { return ring.Hash(k.name) }

// Bucket returns the client's share of the key's limit, or nil if it has none.
func (k *Key) Bucket() *limit.Bucket {
	if u := k.use.Load(); u != nil {
		return u.bucket.Load()
	}
	return nil
}

func (k *Key) readAt() time.Duration {
	if u := k.use.Load(); u != nil {
		return time.Duration(u.lastRead.Load())
	}
	return neverRead
}

// thresholdRate is the least that the fleet reads a key which its reads made hot, in a second.
func thresholdRate(rule *detector.Rule) float32 {
	return float32(float64(rule.Threshold) / rule.Window.Seconds())
}

// cacheable holds under ModeIgnore too, where only a pin keeps a key hot.
func (k *Key) cacheable() bool { return k.rule.Mode != detector.ModeObserve }

// fillable is false for a key with a limit: it may be an address or a user, and no row at all.
func (k *Key) fillable() bool { return k.cacheable() && k.rule.Limit.Count == 0 }
