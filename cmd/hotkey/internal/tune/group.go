package tune

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/detector"
)

const tableBytes = 128 << 20 // for each window

// group is the trials of one window, lowest threshold first. Their counts would
// be the same, so they share them: the first counts, and all judge what it sights.
type group struct {
	table  *detector.Table
	trials []*trial
	// hot has a key's value in each trial, or nil where it is cold. So a use costs one look-up, not one a trial.
	hot    map[string][]*value
	second time.Duration // of the last step

	// These are room for one step.
	values    [][]*value
	report    []detector.Access
	sightings []detector.Sighting
}

func newGroup(window time.Duration, options Options) (*group, error) {
	g := &group{table: detector.NewTable(tableBytes), hot: map[string][]*value{}}
	for _, threshold := range options.Thresholds {
		rules, err := detector.Compile([]detector.Rule{{Prefix: options.Prefix, Threshold: threshold, Window: window, Hold: options.Hold}})
		if fault, ok := errors.AsType[*detector.RuleError](err); ok {
			return nil, errors.New(fault.Field + ": " + fault.Problem)
		} else if err != nil {
			return nil, err
		}
		g.trials = append(g.trials, newTrial(detector.New(g.table, options.App, rules), options))
	}
	return g, nil
}

func (g *group) play(now time.Duration, uses []use) {
	if second := now.Truncate(time.Second); second != g.second {
		g.second = second
		for i, t := range g.trials {
			g.apply(now, i, t.sweep(now))
		}
	}
	g.serve(now, uses)
	g.count(now, uses)
}

func (g *group) serve(now time.Duration, uses []use) {
	g.values = g.values[:0]
	for i := range uses {
		g.values = append(g.values, g.hot[uses[i].key])
	}
	for i, t := range g.trials {
		for j, values := range g.values {
			if values != nil && values[i] != nil {
				t.serve(now, &uses[j], values[i])
			} else if t.cold != nil {
				t.cold.serve(now, uses[j])
			}
		}
	}
}

func (g *group) count(now time.Duration, uses []use) {
	g.report = g.report[:0]
	for _, u := range uses {
		g.report = append(g.report, detector.Access{Key: u.key, Count: uint32(min(u.reads, math.MaxUint32))})
	}
	g.sightings = g.trials[0].detector.Count(now, g.report, g.sightings[:0])
	// They come in the order of a random hash, which would decide ties at the cap.
	slices.SortFunc(g.sightings, func(a, b detector.Sighting) int { return strings.Compare(a.Key, b.Key) })
	for i, t := range g.trials {
		// Its own Count would not have sighted a key below half its threshold.
		g.sightings = slices.DeleteFunc(g.sightings, func(s detector.Sighting) bool { return 2*s.Sum() < uint64(t.rule.Threshold) })
		g.apply(now, i, t.detector.Judge(now, g.sightings))
	}
}

// apply carries out the changes of one trial.
func (g *group) apply(now time.Duration, trial int, changes []detector.Change) {
	t := g.trials[trial]
	for _, change := range changes {
		values := g.hot[change.Key]
		if values == nil {
			values = make([]*value, len(g.trials))
			g.hot[change.Key] = values
		}
		if change.Hot {
			values[trial] = t.heat(now, change.Key)
			continue
		}
		t.cool(change.Key, values[trial])
		if values[trial] = nil; cmp.Or(values...) == nil {
			delete(g.hot, change.Key)
		}
	}
}
