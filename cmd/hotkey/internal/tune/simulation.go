package tune

import (
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/replay"
	"github.com/hotkey/hotkey/detector"
)

const tableBytes = 128 << 20 // for each window

// simulation plays one trace to a trial of each rule.
type simulation struct {
	groups        []group
	baseline      *coldCaches // keeps every key while none is hot; nil if there are too many clients
	reads, writes int64
	first, last   time.Duration // of the reads
	second        time.Duration // of the last step
	report        []detector.Access
	sightings     []detector.Sighting
}

// group is the trials of one window, lowest threshold first. Their counts would
// be the same, so they share them: the first counts, and all judge what it sights.
type group struct {
	table  *detector.Table
	trials []*trial
}

func newSimulation(options Options) (*simulation, error) {
	s := &simulation{}
	if options.Clients <= replay.MaxClients {
		s.baseline = newColdCaches(options)
	}
	for _, window := range options.Windows {
		g := group{table: detector.NewTable(tableBytes)}
		for _, threshold := range options.Thresholds {
			rules, err := detector.Compile([]detector.Rule{{Prefix: options.Prefix, Threshold: threshold, Window: window, Hold: options.Hold}})
			if fault, ok := errors.AsType[*detector.RuleError](err); ok {
				return nil, errors.New(fault.Field + ": " + fault.Problem)
			} else if err != nil {
				return nil, err
			}
			g.trials = append(g.trials, newTrial(detector.New(g.table, options.App, rules), options))
		}
		s.groups = append(s.groups, g)
	}
	return s, nil
}

func (s *simulation) play(now time.Duration, uses []use) {
	newSecond := now.Truncate(time.Second) != s.second
	s.second = now.Truncate(time.Second)
	if s.reads == 0 {
		s.first = now
	}
	s.report = s.report[:0]
	for _, u := range uses {
		s.reads, s.writes = s.reads+u.reads, s.writes+u.writes
		if s.baseline != nil {
			s.baseline.serve(now, u)
		}
		if u.reads > 0 {
			s.last = now
			s.report = append(s.report, detector.Access{Key: u.key, Count: uint32(min(u.reads, math.MaxUint32))})
		}
	}
	for _, g := range s.groups {
		for _, t := range g.trials {
			if newSecond {
				t.apply(now, t.detector.Sweep(now))
			}
			t.serve(now, uses)
		}
		s.sightings = g.trials[0].detector.Count(now, s.report, s.sightings[:0])
		// They come in the order of a random hash, which would decide ties at the cap.
		slices.SortFunc(s.sightings, func(a, b detector.Sighting) int { return strings.Compare(a.Key, b.Key) })
		for _, t := range g.trials {
			t.apply(now, t.detector.Judge(now, s.sightings))
		}
	}
}

func (s *simulation) describe(report *Report) {
	report.Reads, report.Writes, report.Span = s.reads, s.writes, Duration(s.last-s.first)
	if s.baseline != nil {
		report.KeepAll = &Baseline{SavedShare: float64(s.baseline.hits()) / float64(s.reads), OneKeyIn: s.baseline.oneIn}
	}
	for _, g := range s.groups {
		report.Evicted += g.table.Stats().Evicted
		for _, t := range g.trials {
			report.Results = append(report.Results, t.result(s.reads))
		}
	}
}
