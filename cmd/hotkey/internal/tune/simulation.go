package tune

import (
	"errors"
	"time"

	"github.com/hotkey/hotkey/detector"
)

const tableBytes = 128 << 20 // for each window

// simulation plays one trace to a trial of each rule.
type simulation struct {
	groups      []group
	reads       int64
	first, last time.Duration
	subSecond   bool // whether any time has a fraction of a second
	sightings   []detector.Sighting
}

// group is the trials of one window, lowest threshold first. Their counts would
// be the same, so they share them: the first counts, and all judge what it sights.
type group struct {
	table  *detector.Table
	trials []*trial
}

func newSimulation(options Options) (*simulation, error) {
	s := &simulation{}
	for _, window := range options.Windows {
		g := group{table: detector.NewTable(tableBytes)}
		for _, threshold := range options.Thresholds {
			rules, err := detector.Compile([]detector.Rule{{Prefix: options.Prefix, Threshold: threshold, Window: window, Hold: options.Hold}})
			if fault, ok := errors.AsType[*detector.RuleError](err); ok {
				return nil, errors.New(fault.Field + ": " + fault.Problem)
			}
			g.trials = append(g.trials, newTrial(detector.New(g.table, options.App, rules), options))
		}
		s.groups = append(s.groups, g)
	}
	return s, nil
}

func (s *simulation) play(now time.Duration, report []detector.Access) {
	if s.reads == 0 {
		s.first = now
	}
	newSecond := now/time.Second != s.last/time.Second
	s.last = now
	s.subSecond = s.subSecond || now%time.Second != 0
	for _, access := range report {
		s.reads += int64(access.Count)
	}
	for _, g := range s.groups {
		for _, t := range g.trials {
			if newSecond {
				t.apply(now, t.detector.Sweep(now))
			}
			t.serve(now, report)
		}
		s.sightings = g.trials[0].detector.Count(now, report, s.sightings[:0])
		for _, t := range g.trials {
			t.apply(now, t.detector.Judge(now, s.sightings))
		}
	}
}

func (s *simulation) describe(report *Report) {
	report.Reads, report.Span = s.reads, Duration(s.last-s.first)
	report.WholeSeconds = !s.subSecond && report.AssumedRate == 0
	for _, g := range s.groups {
		report.Evicted += g.table.Stats().Evicted
		for _, t := range g.trials {
			report.Results = append(report.Results, t.result(s.reads))
		}
	}
}
