package hotset

import (
	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/internal/wire"
)

// claims lists the links whose nodes hold a key hot. It never changes, so keys share one.
type claims struct {
	link *fleet.Link
	rest *claims
}

func (c *claims) has(link *fleet.Link) bool { return c != nil && (c.link == link || c.rest.has(link)) }

func (c *claims) without(link *fleet.Link) *claims {
	switch {
	case c == nil:
		return nil
	case c.link == link:
		return c.rest
	}
	return &claims{c.link, c.rest.without(link)}
}

// Claim takes a node's word that keys are hot. rates, unless empty, has the fleet's reads of each.
func (s *Set) Claim(link *fleet.Link, keys wire.KeyList, rates []float32, pinned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys.reserve(keys.Len())
	alone := &claims{link: link}
	var shared *standing
	s.keys.findAll(keys, func(i int, hash uint64, key string, k *Key) {
		if k != nil {
			s.reclaim(k, link, pinned)
			return
		}
		rule, rated := s.rules.Match(key), len(rates) == keys.Len()
		if shared == nil || shared.rule != rule || rated {
			shared = &standing{state: announced, pinned: pinned, rule: rule, claims: alone}
			if rated {
				shared.fleetRate = rates[i]
			} else if !pinned {
				shared.fleetRate = thresholdRate(rule)
			}
		}
		s.heat(hash, key, shared)
	})
}

// reclaim takes a node's word for a key that is hot already.
func (s *Set) reclaim(k *Key, link *fleet.Link, pinned bool) {
	delete(s.orphans, k)
	own := k.edit()
	if own.state, own.pinned = announced, pinned; !own.claims.has(link) {
		own.claims = &claims{link, own.claims}
	}
}

// Unclaim takes a node's word that keys have cooled.
func (s *Set) Unclaim(link *fleet.Link, keys wire.KeyList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys.findAll(keys, func(_ int, hash uint64, _ string, k *Key) {
		if k == nil {
			return
		}
		if others := k.claims.without(link); others != nil {
			k.edit().claims = others
		} else {
			s.cool(hash, k)
		}
	})
}
