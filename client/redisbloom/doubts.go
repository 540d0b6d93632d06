package redisbloom

import (
	"strings"
	"sync"
)

const (
	maxDoubtBytes = 32 << 20
	keyOverhead   = 64
)

// doubts are the keys that may exist although the filter in Redis lacks them,
// because adding them failed. When they are too many, every key is in doubt until
// that filter has been dropped.
type doubts struct {
	mu    sync.RWMutex
	keys  map[string]struct{}
	bytes int
	// How often every key came into doubt, and how many of those times are settled.
	raised, settled uint64
}

func (d *doubts) has(key string) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	_, doubted := d.keys[key]
	return doubted || d.settled < d.raised
}

func (d *doubts) add(keys []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.keys == nil {
		d.keys = map[string]struct{}{}
	}
	for _, key := range keys {
		if _, known := d.keys[key]; known {
			continue
		}
		d.keys[strings.Clone(key)] = struct{}{}
		if d.bytes += len(key) + keyOverhead; d.bytes > maxDoubtBytes {
			d.raise()
			return
		}
	}
}

func (d *doubts) remove(keys []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, key := range keys {
		if _, known := d.keys[key]; known {
			delete(d.keys, key)
			d.bytes -= len(key) + keyOverhead
		}
	}
}

func (d *doubts) addAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.raise()
}

func (d *doubts) raise() {
	d.keys, d.bytes = nil, 0
	d.raised++
}

// settleAll calls drop if every key is in doubt. Doubts that arise meanwhile remain.
func (d *doubts) settleAll(drop func() error) error {
	d.mu.RLock()
	raised, settled := d.raised, d.settled
	d.mu.RUnlock()
	if settled == raised {
		return nil
	}
	if err := drop(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.settled = max(d.settled, raised)
	return nil
}
