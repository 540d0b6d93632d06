package hotset

import (
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/client/internal/limit"
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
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

// Key is a key that is hot on this client.
type Key struct {
	tally.Meter
	name     string
	bucket   atomic.Pointer[limit.Bucket] // if its rule has a limit
	lastRead atomic.Int64

	// The set's lock guards the rest.
	state     state
	rule      *detector.Rule
	fleetRate float64        // reads a second, when it turned hot here
	pinned    bool           // by a pin, which is not the client's to pass on
	claims    []*fleet.Link  // while announced: the links whose nodes hold it hot
	oneClaim  [1]*fleet.Link // the usual home of claims
}

// Name returns the key itself.
func (k *Key) Name() string { return k.name }

// Bucket returns the client's share of the key's limit, or nil if it has none.
func (k *Key) Bucket() *limit.Bucket { return k.bucket.Load() }

func (k *Key) readAt() time.Duration { return time.Duration(k.lastRead.Load()) }

// thresholdRate is the least that the fleet reads a key which its reads made hot, in a second.
func (k *Key) thresholdRate() float64 { return float64(k.rule.Threshold) / k.rule.Window.Seconds() }

// cacheable holds under ModeIgnore too, where only a pin keeps a key hot.
func (k *Key) cacheable() bool { return k.state != cooled && k.rule.Mode != detector.ModeObserve }

// fillable is false for a key with a limit: it may be an address or a user, and no row at all.
func (k *Key) fillable() bool { return k.cacheable() && k.rule.Limit.Count == 0 }

func (k *Key) applyLimit(clients uint32, now time.Duration) {
	wanted, old := k.rule.Limit, k.bucket.Load()
	switch {
	case wanted.Count == 0 || k.rule.Mode != detector.ModeCache:
		if old != nil {
			k.bucket.Store(nil)
		}
	case old == nil || old.Limit() != wanted:
		k.bucket.Store(limit.NewBucket(wanted, clients, now))
	}
}
