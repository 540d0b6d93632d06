package writes

import (
	"context"
	"slices"
	"strings"
	"time"
)

// MaxTiers is how many tiers one cache may have.
const MaxTiers = 64

// Batch is what one invalidation covers.
type Batch struct {
	Keys, Prefixes []string
	// AddsRows says that rows may have been added under the prefixes.
	AddsRows bool
	// Repeat says that it is made a second time, for a lagging replica.
	Repeat bool
}

func (b Batch) empty() bool { return len(b.Keys)+len(b.Prefixes) == 0 }

// within returns the part of a batch that lies under a prefix.
func (b Batch) within(prefix string) Batch {
	part := Batch{AddsRows: b.AddsRows}
	part.Keys, _ = partition(b.Keys, under(prefix))
	for _, p := range b.Prefixes {
		if strings.HasPrefix(p, prefix) {
			part.Prefixes = append(part.Prefixes, p)
		} else if strings.HasPrefix(prefix, p) {
			part.Prefixes = append(part.Prefixes, prefix)
		}
	}
	return part
}

func under(prefix string) func(string) bool {
	return func(name string) bool { return strings.HasPrefix(name, prefix) }
}

// partition divides a list in two, and leaves it as it is. Usually all match or none, which takes no copy.
func partition[T any](list []T, match func(T) bool) (matching, rest []T) {
	differs := func(element T) bool { return !match(element) }
	switch {
	case !slices.ContainsFunc(list, differs):
		return list, nil
	case !slices.ContainsFunc(list, match):
		return nil, list
	}
	return slices.DeleteFunc(slices.Clone(list), differs), slices.DeleteFunc(slices.Clone(list), match)
}

// outermost returns the prefixes that no other covers, since each may cost a scan.
func outermost(prefixes []string) (outer []string) {
	prefixes = slices.Clone(prefixes)
	slices.Sort(prefixes)
	for _, prefix := range prefixes {
		if len(outer) == 0 || !strings.HasPrefix(prefix, outer[len(outer)-1]) {
			outer = append(outer, prefix)
		}
	}
	return outer
}

// Target is a cache, as a writer sees it.
type Target struct {
	Prefix     string
	Tiers      []Tier // nearest first
	AgainAfter time.Duration
}

// Tier is one tier of a cache.
type Tier struct {
	Store  string // empty unless processes share it
	TTL    time.Duration
	Filter bool
	// Delete returns, beside an error, the keys that it failed for.
	Delete func(ctx context.Context, keys []string) (failed []string, err error)
	Clear  func(ctx context.Context, prefix string) error
}

// tierSet has a bit for each tier of a target.
type tierSet uint64

func (s tierSet) has(tier int) bool { return s>>tier&1 != 0 }

func (t Target) tiersWhere(match func(Tier) bool) (set tierSet) {
	for i, tier := range t.Tiers {
		if match(tier) {
			set |= 1 << i
		}
	}
	return set
}

// private returns the tiers that keep values inside this process.
func (t Target) private() tierSet {
	return t.tiersWhere(func(tier Tier) bool { return tier.Store == "" && !tier.Filter })
}

func (t Target) allTiers() tierSet { return 1<<len(t.Tiers) - 1 }

// withCopies adds to a set the tiers in front of its own, which may have copied from them.
func (t Target) withCopies(set tierSet) tierSet {
	for i, tier := range t.Tiers {
		if set>>i > 1 && !tier.Filter {
			set |= 1 << i
		}
	}
	return set
}
