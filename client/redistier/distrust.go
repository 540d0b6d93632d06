package redistier

import (
	"strings"
	"sync"
	"sync/atomic"
)

const (
	maxDistrustBytes = 16 << 20
	keyOverhead      = 64
)

// distrust is the keys whose entries may be old, because their delete failed.
// It holds either the keys or, when they are too many, a prefix of them all.
type distrust struct {
	attempts atomic.Uint64 // numbers the deletes as they begin

	mu    sync.RWMutex
	keys  map[string]uint64 // each with its last attempt that failed
	bytes int
	lost  *sweep
}

func (d *distrust) has(key string) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.keys[key] != 0 || d.lost != nil && strings.HasPrefix(key, d.lost.prefix)
}

func (d *distrust) add(keys []string, attempt uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.keys == nil {
		d.keys = map[string]uint64{}
	}
	for _, key := range keys {
		if d.keys[key] == 0 {
			d.bytes += len(key) + keyOverhead
		}
		d.keys[strings.Clone(key)] = max(d.keys[key], attempt)
	}
	// A sweep that has begun may be past these keys, so it begins again.
	if d.lost != nil || d.bytes > maxDistrustBytes {
		d.widen(keys[0])
	}
}

// remove trusts the keys again, except those for which a later attempt has
// failed. It returns the sweep that is still due, if any.
func (d *distrust) remove(keys []string, attempt uint64) *sweep {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, key := range keys {
		if failed := d.keys[key]; failed != 0 && failed < attempt {
			delete(d.keys, key)
			d.bytes -= len(key) + keyOverhead
		}
	}
	return d.lost
}

func (d *distrust) addPrefix(prefix string) *sweep {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lost == nil || !strings.HasPrefix(prefix, d.lost.prefix) {
		d.widen(prefix)
	}
	return d.lost
}

// widen starts a sweep that covers a prefix and all that is distrusted.
func (d *distrust) widen(prefix string) {
	if d.lost != nil {
		prefix = commonPrefix(prefix, d.lost.prefix)
	}
	for key := range d.keys {
		prefix = commonPrefix(prefix, key)
	}
	d.keys, d.bytes, d.lost = nil, 0, &sweep{prefix: strings.Clone(prefix)}
}

func (d *distrust) swept(s *sweep) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lost == s {
		d.lost = nil
	}
}

func (d *distrust) size() (keys int, prefix bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return len(d.keys), d.lost != nil
}

func commonPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}
