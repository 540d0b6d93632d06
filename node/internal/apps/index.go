package apps

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Of one app's distinct tiers, how many a node holds, and how many bytes of
// their prefixes and names.
const (
	maxTiers     = 2000
	maxTierBytes = 512 << 10
)

// index finds the tiers of a key in one look-up for each length of prefix,
// however many clients have them.
type index struct {
	byID     map[tierID]*tier
	byPrefix map[string][]*tier
	lengths  []int // of the prefixes, ascending, one for each tier
	distinct []int // the same without repeats
	bytes    int
}

func newIndex() index { return index{byID: map[tierID]*tier{}, byPrefix: map[string][]*tier{}} }

func (x *index) all() iter.Seq[*tier] { return maps.Values(x.byID) }

func (x *index) fits(id tierID) bool {
	return len(x.byID) < maxTiers && x.bytes+id.size() <= maxTierBytes
}

func (x *index) add(t *tier) {
	x.byID[t.tierID] = t
	x.byPrefix[t.prefix] = append(x.byPrefix[t.prefix], t)
	x.bytes += t.size()
	at, _ := slices.BinarySearch(x.lengths, len(t.prefix))
	x.setLengths(slices.Insert(x.lengths, at, len(t.prefix)))
}

func (x *index) remove(t *tier) {
	delete(x.byID, t.tierID)
	x.byPrefix[t.prefix] = slices.DeleteFunc(x.byPrefix[t.prefix], func(other *tier) bool { return other == t })
	if len(x.byPrefix[t.prefix]) == 0 {
		delete(x.byPrefix, t.prefix)
	}
	x.bytes -= t.size()
	at, _ := slices.BinarySearch(x.lengths, len(t.prefix))
	x.setLengths(slices.Delete(x.lengths, at, at+1))
}

func (x *index) setLengths(lengths []int) {
	x.lengths, x.distinct = lengths, slices.Compact(append(x.distinct[:0], lengths...))
}

// covering yields the tiers that may hold a key, by their prefix.
func (x *index) covering(key string) iter.Seq2[string, []*tier] {
	return func(yield func(string, []*tier) bool) {
		for _, n := range x.distinct {
			if n > len(key) {
				return
			}
			if tiers := x.byPrefix[key[:n]]; tiers != nil && !yield(key[:n], tiers) {
				return
			}
		}
	}
}

// overlap returns the prefix of the keys that begin with both a and b.
func overlap(a, b string) (prefix string, found bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	return a, strings.HasPrefix(a, b)
}
