package simulation

import (
	"slices"
	"sync"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
)

const forwardTimeout = 1500 * ms

// planWrites gives the keys different rates: frequent writes find short races,
// while rare ones leave a stale value in place for long enough to be seen.
func (w *world) planWrites() {
	outsider := &process{world: w, host: hosts - 1}
	for key, mean := range [keyCount]time.Duration{300 * ms, 2 * time.Second, 5 * time.Second} {
		w.repeat(mean, func() {
			called := w.now
			confirm := func() { w.confirm(key, called) }
			if w.chance(0.7) {
				pick(w, w.clients[:]).invalidate(key, confirm)
			} else if n := pick(w, w.machines[:]).node; n != nil {
				call(outsider, n.process, func() {
					n.invalidate(key, nil, func() { call(n.process, outsider, confirm) })
				})
			}
		})
	}
}

// invalidate asks the owner, or now and then any node, as a retry does.
func (c *client) invalidate(key int, confirm func()) {
	if c.paused() {
		return
	}
	if c.keeps(discardBeforeSending) {
		c.discard(key)
	}
	l := c.linkToOwner(key)
	if l == nil || c.chance(0.2) {
		l = pick(c.world, c.links[:])
	}
	if l != nil {
		l.up.send(func() {
			l.node.invalidate(key, l, func() { call(l.node.process, c.process, confirm) })
		})
	}
}

func (n *node) invalidate(key int, sender *link, answer func()) {
	switch {
	case !n.admitted() && n.keeps(onlyAdmittedAnswer):
	case n.owns(key) || n.view.Owner(keys[key]) == "":
		n.settle(key, sender, answer)
	default:
		n.forward(key, answer)
	}
}

// settle answers for a key here. Only its owner can know that nobody caches it.
func (n *node) settle(key int, sender *link, answer func()) {
	knows := n.owns(key) || !n.keeps(othersAlwaysPush)
	if knows && !n.hot[key] && !n.cooled.Has(n.now, keys[key]) {
		answer()
		return
	}
	n.push(key, sender, answer)
}

func (n *node) forward(key int, answer func()) {
	answered, request := false, &stream{from: n.process}
	if owner := n.machineOf(n.view.Owner(keys[key])).node; owner != nil {
		request.to = owner.process
		request.send(func() {
			if owner.admitted() {
				owner.settle(key, nil, func() {
					call(owner.process, n.process, func() { answered = true; answer() })
				})
			}
		})
	}
	n.timer(forwardTimeout, func() {
		request.broken = true
		switch {
		case answered:
		case n.keeps(othersAlwaysPush):
			n.push(key, nil, answer)
		default:
			answer()
		}
	})
}

func (n *node) push(key int, sender *link, answer func()) {
	answer = sync.OnceFunc(answer)
	silent := slices.DeleteFunc(slices.Clone(n.links), func(l *link) bool { return l == sender })
	if len(silent) == 0 || !n.keeps(waitForAcks) {
		answer()
	}
	for _, l := range silent {
		l.down.send(func() {
			l.onInvalidate(key)
			l.up.send(func() {
				if silent = slices.DeleteFunc(silent, func(s *link) bool { return s == l }); len(silent) == 0 {
					answer()
				}
			})
		})
	}
	n.timer(lease.AckTimeout, func() {
		for _, l := range silent {
			n.close(l)
		}
		answer()
	})
}
