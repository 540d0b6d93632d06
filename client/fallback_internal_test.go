package client

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/ring"
)

// A client can hear that a key has moved before the new owner announces it.
func TestEachNewOwnerGetsTimeToAdoptAKey(t *testing.T) {
	c, err := New(Config{App: "shop", Standalone: true})
	require.NoError(t, err)
	defer c.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.routes.Store(c.routes.Load())
	view := &lease.View{Table: ring.Place([]string{"owner"})}
	h := c.heatUp("key", nil)
	h.orphan = orphan{announcer: run{id: "crashed"}}
	review := func(owner *session, now time.Duration) {
		c.routes.Store(&routes{view: view, owners: []route{{session: owner}}})
		c.reviewOrphan(h, now, map[*session][]string{})
	}
	heir, next := &session{id: "heir", view: view}, &session{id: "next", view: view}

	review(nil, 30*time.Second)
	review(heir, 31*time.Second)
	require.True(t, c.IsHot("key"))
	require.False(t, h.withheld)

	review(heir, 32*time.Second)
	require.True(t, h.withheld)
	review(next, 34*time.Second)
	require.True(t, c.IsHot("key"))

	review(next, 34*time.Second+orphanGrace)
	require.False(t, c.IsHot("key"))
}

func TestOnlyReadsOfAnUnpinnedKeyProlongAnOrphan(t *testing.T) {
	c, err := New(Config{App: "shop", Standalone: true, Rules: []Rule{{Window: time.Hour, Hold: time.Hour}}})
	require.NoError(t, err)
	defer c.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.routes.Store(c.routes.Load())
	view := &lease.View{Table: ring.Place([]string{"owner"})}
	c.routes.Store(&routes{view: view, owners: []route{{session: &session{id: "owner", view: view}}}})

	read, pinned, unread := c.heatUp("read", nil), c.heatUp("pinned", nil), c.heatUp("unread", nil)
	read.lastRead, pinned.lastRead, pinned.pinned = time.Second, time.Second, true
	for _, h := range []*hotKey{read, pinned, unread} {
		c.reviewOrphan(h, time.Second, map[*session][]string{})
		c.reviewOrphan(h, time.Second+orphanGrace, map[*session][]string{})
		require.Equal(t, h == read, c.IsHot(h.key), h.key)
	}
}
