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
	s.keys.findAll(keys, func(i int, hash uint64, key string, k *Key) {
		if k == nil {
			k = s.newKey(key, announced)
			rate := k.thresholdRate()
			if len(rates) == keys.Len() {
				rate = float64(rates[i])
			} else if pinned {
				rate = 0
			}
			s.heat(hash, k, rate)
		} else {
			delete(s.orphans, k)
		}
		if k.state, k.pinned = announced, pinned; k.claims == nil {
			k.claims = alone
		} else if !k.claims.has(link) {
			k.claims = &claims{link, k.claims}
		}
	})
}

// Unclaim takes a node's word that keys have cooled.
func (s *Set) Unclaim(link *fleet.Link, keys wire.KeyList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys.findAll(keys, func(_ int, hash uint64, _ string, k *Key) {
		if k == nil {
			return
		}
		if k.claims = k.claims.without(link); k.claims == nil {
			s.cool(hash, k)
		}
	})
}
