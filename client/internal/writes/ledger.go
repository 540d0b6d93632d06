package writes

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// maxLedgerBytes caps the keys that wait for a retry, in all ledgers of a writer.
	maxLedgerBytes = 16 << 20
	keyOverhead    = 64
	// maxPrefixes caps a ledger's prefixes, since each load looks at them all.
	maxPrefixes = 32
)

// remainder is what is left of one invalidation.
type remainder struct {
	tiers   tierSet
	cluster clusterStep
	// addsRows is for a prefix: filters must hear of it.
	addsRows bool
	// resumed is for a prefix: these tiers may be part way through an earlier Clear,
	// which has passed keys that were written since. So their next success does not count.
	resumed tierSet
	// repeat is as in Batch. local says that only this process has missed something.
	repeat, local bool
}

// clusterStep says what the cluster has yet to do. The greater includes the less.
type clusterStep uint8

const (
	nothing     clusterStep = iota
	theirTiers              // clients have dropped their copies, but a tier that this process lacks failed
	theirCopies             // everything
)

func (t remainder) done() bool { return t.tiers == 0 && t.cluster == nothing }

func (t remainder) asksOfCluster() remainder {
	return remainder{cluster: t.cluster, repeat: t.repeat, addsRows: t.addsRows}
}

func (t remainder) merge(other remainder) remainder {
	return remainder{
		tiers: t.tiers | other.tiers, cluster: max(t.cluster, other.cluster), addsRows: t.addsRows || other.addsRows,
		resumed: t.resumed | other.resumed, repeat: t.repeat && other.repeat, local: t.local && other.local,
	}
}

// item is a key or a prefix, with what is left to do for it.
type item struct {
	name   string
	prefix bool
	remainder
	// serial tells a retry whether the item was written again meanwhile. It is 0 outside a ledger.
	serial uint64
}

func batchOf(items []*item) (batch Batch) {
	for _, it := range items {
		if it.prefix {
			batch.Prefixes, batch.AddsRows = append(batch.Prefixes, it.name), batch.AddsRows || it.addsRows
		} else {
			batch.Keys = append(batch.Keys, it.name)
		}
	}
	return batch
}

// Ledger is what is still owed for the keys of one cache: to which tiers, and
// whether to the cluster. What does not fit is owed for a wider prefix.
type Ledger struct {
	target Target
	bytes  *atomic.Int64 // shared with the writer's other ledgers
	size   atomic.Int64  // so that reads take no lock while nothing is owed
	// Unheard says that other writers cannot reach the cache's private tiers now.
	// Set it before the first read.
	Unheard func() bool
	// earlier are the ledgers of closed caches with some of these keys, which still owed something.
	earlier atomic.Pointer[[]*Ledger]

	mu             sync.RWMutex
	keys, prefixes map[string]item
	serial         uint64
}

// NewLedger returns the empty ledger of a cache.
func (w *Writer) NewLedger(target Target) *Ledger {
	l := &Ledger{target: target, bytes: &w.bytes, Unheard: func() bool { return false }, keys: map[string]item{}, prefixes: map[string]item{}}
	l.earlier.Store(new([]*Ledger))
	return l
}

func (l *Ledger) empty() bool { return l.size.Load() == 0 }

// TrustsAll reports, cheaply, that Distrusts is false for all tiers and keys.
func (l *Ledger) TrustsAll() bool {
	return l.empty() && !l.Unheard() && !slices.ContainsFunc(*l.earlier.Load(), func(old *Ledger) bool { return !old.empty() })
}

// Distrusts reports whether a tier may hold an old answer for a key.
func (l *Ledger) Distrusts(tier int, key string) bool {
	return l.target.withCopies(l.owedTo(key)).has(tier) || l.target.private().has(tier) && l.Unheard() ||
		slices.ContainsFunc(*l.earlier.Load(), func(old *Ledger) bool { return old.owedTo(key) != 0 })
}

func (l *Ledger) owedTo(key string) tierSet {
	l.mu.RLock()
	defer l.mu.RUnlock()
	owed := l.keys[key].tiers
	for prefix, it := range l.prefixes {
		if strings.HasPrefix(key, prefix) {
			owed |= it.tiers
		}
	}
	return owed
}

// itemsOf returns the items of a new invalidation.
func (l *Ledger) itemsOf(batch Batch, left remainder) []*item {
	left.addsRows, left.repeat = batch.AddsRows, batch.Repeat
	items := make([]*item, 0, len(batch.Keys)+len(batch.Prefixes))
	for _, key := range batch.Keys {
		items = append(items, &item{name: key, remainder: left})
	}
	for _, prefix := range batch.Prefixes {
		l.mu.RLock()
		left.resumed = l.prefixes[prefix].tiers
		l.mu.RUnlock()
		items = append(items, &item{name: prefix, prefix: true, remainder: left})
	}
	return items
}

// add records what is left of some items.
func (l *Ledger) add(items []*item) {
	if !slices.ContainsFunc(items, func(it *item) bool { return !it.done() }) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serial++
	for _, it := range items {
		if it.done() {
			continue
		}
		entry := *it
		if _, known := l.table(entry)[entry.name]; !known && !l.hasRoom(entry) {
			entry = l.widen(entry)
		}
		old, known := l.table(entry)[entry.name]
		if known {
			entry.remainder = entry.merge(old.remainder)
		} else {
			l.count(entry, 1)
		}
		if entry.prefix {
			entry.resumed |= old.tiers & it.tiers
		}
		entry.name, entry.serial = strings.Clone(entry.name), l.serial
		l.table(entry)[entry.name] = entry
	}
}

// widen returns a prefix that covers an item for which there is no room. That of a key is
// the cache's. A prefix takes in the one most like it, so that other families of keys are spared.
func (l *Ledger) widen(it item) item {
	if !it.prefix {
		it.name, it.prefix, it.addsRows = l.target.Prefix, true, true
		return it
	}
	nearest := slices.MaxFunc(slices.Collect(maps.Values(l.prefixes)), func(a, b item) int {
		return len(commonPrefix(a.name, it.name)) - len(commonPrefix(b.name, it.name))
	})
	delete(l.prefixes, nearest.name)
	l.count(nearest, -1)
	it.name, it.remainder = commonPrefix(nearest.name, it.name), it.merge(nearest.remainder)
	it.resumed = it.tiers // an unfinished Clear of this name may be left from before
	return it
}

func commonPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

func (l *Ledger) hasRoom(it item) bool {
	if it.prefix {
		return len(l.prefixes) < maxPrefixes
	}
	return l.bytes.Load()+int64(len(it.name)+keyOverhead) <= maxLedgerBytes
}

func (l *Ledger) table(it item) map[string]item {
	if it.prefix {
		return l.prefixes
	}
	return l.keys
}

func (l *Ledger) count(it item, sign int64) {
	l.size.Add(sign)
	l.bytes.Add(sign * int64(len(it.name)+keyOverhead))
}

// some returns copies of up to a batch of the keys, or the prefixes, that are worth retrying.
func (l *Ledger) some(prefixes bool, worthIt func(remainder) bool) (items []*item) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, it := range l.table(item{prefix: prefixes}) {
		if len(items) == maxBatch {
			break
		}
		if worthIt(it.remainder) {
			items = append(items, &it)
		}
	}
	return items
}

// update records the outcome of a retry of items that came from some.
func (l *Ledger) update(items []*item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, it := range items {
		switch table := l.table(*it); {
		case table[it.name].serial != it.serial: // it was written again, and all of it is owed anew
		case it.done():
			delete(table, it.name)
			l.count(*it, -1)
		default:
			table[it.name] = *it
		}
	}
}
