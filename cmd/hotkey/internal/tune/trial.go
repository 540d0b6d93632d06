package tune

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
)

const (
	topKeys      = 10
	historyBytes = 8 << 20 // for the keys that were ever hot in one trial
	entryBytes   = 64      // what each takes besides its text
)

// trial is a fleet of caches that follows one detector.
type trial struct {
	detector *detector.Detector
	options  Options
	cached   map[string]*value

	local, loads int64
	peak         int
	history      map[string]*int64 // local reads by key
	historyBytes int
}

// value is a hot key in all the caches.
type value struct {
	expires time.Duration
	stale   int64 // clients that have yet to reload it
	local   *int64
}

func newTrial(d *detector.Detector, options Options) *trial {
	d.SetMaxHot(options.MaxKeys)
	return &trial{detector: d, options: options, cached: map[string]*value{}, history: map[string]*int64{}}
}

// apply has every client load the keys that turn hot, and drop those that cool.
func (t *trial) apply(now time.Duration, changes []detector.Change) {
	for _, change := range changes {
		if !change.Hot {
			delete(t.cached, change.Key)
			continue
		}
		t.loads += int64(t.options.Clients)
		t.cached[change.Key] = &value{expires: now + t.options.TTL, local: t.tally(change.Key)}
		t.peak = max(t.peak, len(t.cached))
	}
}

func (t *trial) tally(key string) *int64 {
	local := t.history[key]
	if local == nil {
		local = new(int64)
		if t.historyBytes += entryBytes + len(key); t.historyBytes <= historyBytes {
			t.history[key] = local
		}
	}
	return local
}

// serve takes the dearest case for reloads: after each TTL, every read comes to
// a client that has yet to reload.
func (t *trial) serve(now time.Duration, report []detector.Access) {
	for _, access := range report {
		v := t.cached[access.Key]
		if v == nil {
			continue
		}
		if now >= v.expires {
			v.expires, v.stale = now+t.options.TTL, int64(t.options.Clients)
		}
		reads := int64(access.Count)
		reloads := min(reads, v.stale)
		v.stale -= reloads
		t.loads += reloads
		t.local += reads
		*v.local += reads
	}
}

func (t *trial) result(reads int64) Result {
	rule := t.detector.Rules().List()[0]
	result := Result{
		Threshold:   rule.Threshold,
		Window:      Duration(rule.Window),
		HotKeys:     len(t.history),
		MoreHotKeys: t.historyBytes > historyBytes,
		CacheSize:   t.peak,
		AtCap:       t.peak >= t.options.MaxKeys,
		LocalReads:  t.local,
		LocalShare:  float64(t.local) / float64(reads),
		Loads:       t.loads,
		SavedShare:  float64(t.local-t.loads) / float64(reads),
		Top:         []KeyReads{},
		rules:       t.detector.Rules(),
	}
	keys := slices.SortedFunc(maps.Keys(t.history), func(a, b string) int {
		return cmp.Or(cmp.Compare(*t.history[b], *t.history[a]), cmp.Compare(a, b))
	})
	for _, key := range keys[:min(topKeys, len(keys))] {
		top := KeyReads{LocalReads: *t.history[key]}
		top.Key, top.KeyBytes = wire.Twin(key)
		result.Top = append(result.Top, top)
	}
	return result
}
