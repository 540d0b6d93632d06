package simulation

import (
	"time"

	"github.com/hotkey/hotkey/internal/lease"
)

// link joins a client to a node. Its methods are the client's end.
type link struct {
	client   *client
	node     *node
	up, down stream

	view   *lease.View
	claims [keyCount]bool
	synced bool
	heard  time.Duration
}

func (l *link) open() bool { return l.client.links[l.node.host] == l }

func (l *link) onView(view *lease.View) {
	l.view, l.client.view = view, view
	l.client.holder.Show(l.node.id, view)
	for key := range keys {
		if view.Owner(keys[key]) != l.node.id && l.client.keeps(viewsEndClaims) {
			l.claims[key] = false
		}
	}
}

func (l *link) onHot(key int) { l.claims[key] = true }

func (l *link) onCooled(key int) {
	l.claims[key] = false
	if l.client.keeps(coolingDiscards) {
		l.client.discard(key)
	}
}

func (l *link) onInvalidate(key int) { l.client.discard(key) }

func (l *link) onPong(sent time.Duration) {
	if !l.open() {
		return
	}
	if !l.client.keeps(proofIsSendTime) {
		sent = l.client.clock()
	}
	l.synced, l.heard = true, l.client.now
	l.client.holder.Pong(l.node.id, sent)
}

func (l *link) onBreak() {
	if !l.open() {
		return
	}
	l.client.links[l.node.host] = nil
	l.client.retryAt[l.node.host] = l.client.now + l.client.upTo(longestBackoff)
	l.client.holder.Break(l.node.id)
	l.down.broken = true
	l.up.send(func() { l.node.close(l) })
}

// reset loses all that is on its way. Each end finds out in its own time.
func (l *link) reset() {
	l.up.broken, l.down.broken = true, true
	l.client.timer(l.client.upTo(time.Second), l.onBreak)
	l.node.timer(l.node.upTo(time.Second), func() { l.node.close(l) })
}
