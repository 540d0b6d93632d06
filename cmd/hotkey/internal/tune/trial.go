package tune

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/ring"
)

const (
	topKeys       = 10
	maxWriteHeavy = 100
	historyBytes  = 8 << 20 // for the keys that were ever hot in one trial
	entryBytes    = 64      // what each takes besides its text
)

// trial is a fleet of caches that follows one detector.
type trial struct {
	detector *detector.Detector
	rule     detector.Rule
	options  Options
	cold     *coldCaches // nil unless every key is kept

	local, loads int64
	cached, peak int // hot keys
	history      map[string]*tally
	historyBytes int
}

// value is a hot key in all the caches.
type value struct {
	expires time.Duration
	stale   int64 // clients that have yet to reload it
	tally   *tally
}

// tally is what happened to one key while it was hot.
type tally struct{ reads, writes, loads int64 }

func newTrial(d *detector.Detector, options Options) *trial {
	t := &trial{detector: d, rule: d.Rules().List()[0], options: options, history: map[string]*tally{}}
	if options.KeepAll {
		t.cold, t.options.MaxKeys = newColdCaches(options), min(options.MaxKeys, options.MaxEntries)
	}
	d.SetMaxHot(t.options.MaxKeys)
	return t
}

// sweep is due once a second. The rates that a Sweep renews decide only who has a place
// at the cap, and in a slow trace it costs more than all of the second's reads.
func (t *trial) sweep(now time.Duration) []detector.Change {
	if 2*t.peak < t.options.MaxKeys {
		return t.detector.Cool(now)
	}
	return t.detector.Sweep(now)
}

// heat has every client load a key that has turned hot.
func (t *trial) heat(now time.Duration, key string) *value {
	v := &value{expires: now + t.options.TTL, tally: t.tally(key)}
	t.loads += int64(t.options.Clients)
	if t.cold != nil {
		t.loads -= t.cold.heat(now, ring.Hash(key))
	}
	v.tally.loads += int64(t.options.Clients)
	t.cached++
	t.peak = max(t.peak, t.cached)
	return v
}

func (t *trial) cool(key string, v *value) {
	if t.cached--; t.cold != nil {
		t.cold.cool(ring.Hash(key), v.expires)
	}
}

func (t *trial) tally(key string) *tally {
	found := t.history[key]
	if found == nil {
		found = new(tally)
		if t.historyBytes += entryBytes + len(key); t.historyBytes <= historyBytes {
			t.history[key] = found
		}
	}
	return found
}

// serve takes the dearest case for reloads: after each write and each TTL, every
// read comes to a client that has yet to reload.
func (t *trial) serve(now time.Duration, u *use, v *value) {
	clients := int64(t.options.Clients)
	if now >= v.expires {
		v.expires, v.stale = now+t.options.TTL, clients
	}
	if u.writes > 0 {
		v.expires = now + t.options.TTL
	}
	stale := v.stale + u.writes*clients
	reloads := min(u.reads, stale)
	v.stale = min(stale-reloads, clients)
	t.local, t.loads = t.local+u.reads, t.loads+reloads
	*v.tally = tally{v.tally.reads + u.reads, v.tally.writes + u.writes, v.tally.loads + reloads}
}

// isWriteHeavy is true of a key that is written too often for a cache to save anything.
func (t *trial) isWriteHeavy(key string) bool {
	k := t.history[key]
	return k.writes > 1 && k.loads >= k.reads && (k.writes+1)*int64(t.options.Clients) >= k.reads
}

func (t *trial) result(reads int64) Result {
	local := t.local
	if t.cold != nil {
		local += t.cold.hits()
	}
	result := Result{
		Threshold:   t.rule.Threshold,
		Window:      Duration(t.rule.Window),
		HotKeys:     len(t.history),
		MoreHotKeys: t.historyBytes > historyBytes,
		CacheSize:   t.peak,
		AtCap:       t.peak >= t.options.MaxKeys,
		LocalReads:  local,
		LocalShare:  float64(local) / float64(reads),
		Loads:       t.loads,
		SavedShare:  float64(local-t.loads) / float64(reads),
		Top:         []KeyReads{},
		rules:       t.detector.Rules(),
	}
	keys := slices.SortedFunc(maps.Keys(t.history), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.history[b].reads, t.history[a].reads), cmp.Compare(a, b))
	})
	for _, key := range keys {
		list, limit := &result.Top, topKeys
		if t.isWriteHeavy(key) {
			list, limit = &result.WriteHeavy, maxWriteHeavy
		}
		if len(*list) < limit {
			entry := KeyReads{LocalReads: t.history[key].reads}
			entry.Key, entry.KeyBytes = wire.Twin(key)
			*list = append(*list, entry)
		}
	}
	return result
}
