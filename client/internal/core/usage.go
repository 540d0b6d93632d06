package core

import (
	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/detector"
)

// These take a key with its ring.Hash. They allocate nothing, and keep no reference
// to the key. A size is in bytes, and 0 if it is not known.

// ObserveSize adds the size of its value to a read that has been counted.
func (r *Reads) ObserveSize(hash uint64, key string, size int) {
	if size <= 0 {
		return
	}
	bytes := tally.Clamp(size)
	if k := r.core.Hot.Find(hash, key); k != nil {
		r.core.Hot.Meter(k).AddBytes(bytes)
	} else if r.reported(key) && r.Large(key, bytes) {
		r.Use(hash, detector.Usage{Key: key, Bytes: uint64(bytes), Size: bytes})
	}
}

// Large reports whether ObserveSize has anything to do while a key is cold.
func (r *Reads) Large(key string, size uint32) bool {
	return r.core.Router.Routes().Rules.Match(key).Large(size)
}

// ObserveWrite counts one write.
func (r *Reads) ObserveWrite(hash uint64, key string, size int) {
	r.write(hash, key, tally.Clamp(size), observed)
}

// ObserveInvalidation counts an invalidation as a write, unless ObserveWrite has counted that.
func (r *Reads) ObserveInvalidation(hash uint64, key string) { r.write(hash, key, 0, invalidated) }

func (r *Reads) write(hash uint64, key string, size uint32, s sign) {
	if !r.reported(key) {
		return
	}
	if r.writes.isNew(hash, s, r.core.config.Clock.Now()) {
		r.Use(hash, detector.Usage{Key: key, Writes: 1, Size: size})
	} else if size > 0 {
		r.Use(hash, detector.Usage{Key: key, Size: size})
	}
}

// reported is false in standalone mode, where only reads have any effect.
func (r *Reads) reported(key string) bool {
	return !r.core.config.Standalone && detector.Countable(key)
}
