package history

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"
)

// Grace is how long other clients may serve the old value around a fault, and
// how long after a fault's end that is so.
const Grace = 5 * time.Second

// Fault is the period of a crash, pause, partition or change of membership.
type Fault struct{ Start, End time.Time }

// Report is the verdict on a history.
type Report struct {
	Reads uint64
	// The invalidations, by the form that the other clients were held to.
	Strict, Weak, Unconfirmed int
	// Stale has the last stale read of each version in each log, earliest first.
	Stale []StaleRead
}

// StaleRead is a read that saw a version after it had been ruled out.
type StaleRead struct {
	Client, Key string
	Version     int64
	Start       time.Time
	Late        time.Duration // since the version was ruled out
}

func (s StaleRead) String() string {
	return fmt.Sprintf("%s read version %d of %q at %s, %v too late", s.Client, s.Version, s.Key, s.Start.Format(time.StampMicro), s.Late)
}

// Check holds every read against every invalidation. An invalidation binds its
// own client as soon as it returns. If it was confirmed it binds the others too:
// at once, or after Grace if it returned during a fault or within Grace of one.
// Nothing may record into the logs meanwhile.
func Check(logs []*Log, faults ...Fault) Report {
	var report Report
	bounds := map[scope][]bound{}
	for _, log := range logs {
		for _, inv := range log.Invalidations {
			own, fleet := scope{key: inv.Key, client: log.Client}, scope{key: inv.Key, fleet: true}
			bounds[own] = append(bounds[own], bound{inv.Version, inv.Returned})
			switch {
			case !inv.Confirmed:
				report.Unconfirmed++
			case weakened(time.Unix(0, inv.Returned), faults):
				report.Weak++
				bounds[fleet] = append(bounds[fleet], bound{inv.Version, inv.Returned + int64(Grace)})
			default:
				report.Strict++
				bounds[fleet] = append(bounds[fleet], bound{inv.Version, inv.Returned})
			}
		}
	}
	for _, list := range bounds {
		tighten(list)
	}
	for _, log := range logs {
		report.Reads += log.Reads
		for seen, start := range log.LastStart {
			late := max(
				lateness(bounds[scope{key: seen.Key, client: log.Client}], seen.Version, start),
				lateness(bounds[scope{key: seen.Key, fleet: true}], seen.Version, start),
			)
			if late > 0 {
				report.Stale = append(report.Stale, StaleRead{log.Client, seen.Key, seen.Version, time.Unix(0, start), late})
			}
		}
	}
	slices.SortFunc(report.Stale, func(a, b StaleRead) int { return a.Start.Compare(b.Start) })
	return report
}

// scope is the reads of one key by one client, or by all.
type scope struct {
	key, client string
	fleet       bool
}

// bound says that reads which start after a time see at least a version.
type bound struct{ version, after int64 }

func weakened(returned time.Time, faults []Fault) bool {
	return slices.ContainsFunc(faults, func(f Fault) bool {
		return !returned.Before(f.Start) && !returned.After(f.End.Add(Grace))
	})
}

// tighten sorts by version, and lets each bound hold for the versions below it too.
func tighten(bounds []bound) {
	slices.SortFunc(bounds, func(a, b bound) int { return cmp.Compare(a.version, b.version) })
	for i := len(bounds) - 2; i >= 0; i-- {
		bounds[i].after = min(bounds[i].after, bounds[i+1].after)
	}
}

func lateness(bounds []bound, version, start int64) time.Duration {
	i := sort.Search(len(bounds), func(i int) bool { return bounds[i].version > version })
	if i == len(bounds) {
		return 0
	}
	return time.Duration(start - bounds[i].after)
}
