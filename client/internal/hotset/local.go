package hotset

import (
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/ring"
)

// localMemory caps the client's own window table, which grows only when it is used.
const localMemory = 32 << 20

// local is the client's own detector. It decides in standalone mode, and for
// owners that are out of reach.
type local struct {
	*detector.Detector
	// What its rules were made from.
	rules   *detector.Rules
	clients uint32
}

func newLocal(app string, rules *detector.Rules) local {
	return local{detector.New(detector.NewTable(localMemory), app, rules), rules, 1}
}

// CountAlone counts a read of a cold key in standalone mode, where the read that
// reaches the threshold already finds the key hot.
func (s *Set) CountAlone(key string) *Key {
	now := s.config.Clock.Now()
	sightings := s.local.Count(now, []detector.Access{{Key: key, Count: 1}}, nil)
	if len(sightings) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow(s.local.Judge(now, sightings))
	return s.Get(key)
}

// CountLocally counts reads that no node will, against this client's share of each threshold.
func (s *Set) CountLocally(report []detector.Access) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, clients := s.config.Clock.Now(), s.config.Routes().Pace.Clients
	if s.local.rules != s.rules || s.local.clients != clients {
		s.local.rules, s.local.clients = s.rules, clients
		s.local.SetRules(now, s.rules.WithThresholds(func(threshold uint32) uint32 {
			// At a share of one read, every key would be hot.
			return min(threshold, max(2, (threshold-1)/clients+1))
		}))
	}
	s.follow(s.local.Add(now, report))
	signal.Send(s.Busy)
}

// follow acts on the local detector's decisions, if they are the last word.
func (s *Set) follow(changes []detector.Change) {
	if !s.config.Standalone {
		return
	}
	for _, change := range changes {
		if k := s.Get(change.Key); k != nil && !change.Hot {
			s.cool(k.hash(), k)
		} else if k == nil && change.Hot {
			s.heatCounted(change.Key)
		}
	}
}

func (s *Set) heatCounted(key string) {
	rule := s.rules.Match(key)
	s.heat(ring.Hash(key), key, &standing{state: counted, rule: rule, fleetRate: thresholdRate(rule)})
}

// Review does the periodic work, and reports whether there will be none until Busy
// signals. sweep, about once a second, looks afresh at the local detector's windows.
func (s *Set) Review(sweep bool) (idle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.config.Clock.Now()
	s.follow(s.local.Cool(now))
	if sweep {
		s.follow(s.local.Sweep(now))
		s.reads.sweep()
		s.keys.trim()
	}
	if !s.config.Standalone {
		s.standIn(now)
		s.reviewOrphans(now)
	}
	return sweep && s.local.Len()+len(s.orphans)+len(s.reads.all()) == 0
}

// standIn makes hot what the local detector has found for owners that have long been out of reach.
func (s *Set) standIn(now time.Duration) {
	routes := s.config.Routes()
	for key := range s.local.Hot() {
		if owner := routes.To(key); owner.Link != nil || now-owner.Since < lease.Term || s.closed || s.Get(key) != nil {
			continue
		}
		if s.rules.Match(key).Mode != detector.ModeIgnore {
			s.heatCounted(key)
			s.orphans[s.Get(key)] = &orphan{since: now}
		}
	}
}
