package tune

import (
	"sync"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/replay"
)

// simulation plays one trace to a trial of each rule.
type simulation struct {
	groups        []*group
	baseline      *coldCaches // keeps every key while none is hot; nil if there are too many clients
	reads, writes int64
	first, last   time.Duration // of the reads
}

func newSimulation(options Options) (*simulation, error) {
	s := &simulation{}
	if options.Clients <= replay.MaxClients {
		s.baseline = newColdCaches(options)
	}
	for _, window := range options.Windows {
		g, err := newGroup(window, options)
		if err != nil {
			return nil, err
		}
		s.groups = append(s.groups, g)
	}
	return s, nil
}

// play gives each group a goroutine, as they share nothing.
func (s *simulation) play(steps []step) {
	var playing sync.WaitGroup
	defer playing.Wait()
	for _, g := range s.groups {
		playing.Go(func() {
			for _, step := range steps {
				g.play(step.at, step.uses)
			}
		})
	}
	for _, step := range steps {
		if s.reads == 0 {
			s.first = step.at
		}
		for _, u := range step.uses {
			if s.reads, s.writes = s.reads+u.reads, s.writes+u.writes; u.reads > 0 {
				s.last = step.at
			}
			if s.baseline != nil {
				s.baseline.serve(step.at, u)
			}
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
