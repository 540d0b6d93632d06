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
	// cooled: it has left the set.
	cooled
)

// neverRead is further back than any window reaches.
const neverRead = -detector.MaxWindow

// Key is a key that is hot on this client. It is kept small, as every client makes one for every such key.
type Key struct {
	name      string
	use       atomic.Pointer[use]
	fleetRate float32 // reads a second, when it turned hot here

	// The set's lock guards the rest.
	state  state
	pinned bool // by a pin, which is not the client's to pass on
	rule   *detector.Rule
	claims *claims // while announced
}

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
func (k *Key) thresholdRate() float64 { return float64(k.rule.Threshold) / k.rule.Window.Seconds() }

// cacheable holds under ModeIgnore too, where only a pin keeps a key hot.
func (k *Key) cacheable() bool { return k.state != cooled && k.rule.Mode != detector.ModeObserve }

// fillable is false for a key with a limit: it may be an address or a user, and no row at all.
func (k *Key) fillable() bool { return k.cacheable() && k.rule.Limit.Count == 0 }
