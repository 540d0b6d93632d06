package hotset

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/detector"
)

func newOrphan(t *testing.T, rule detector.Rule) (*Set, *Key, *orphan) {
	rules, err := detector.Compile([]detector.Rule{rule})
	require.NoError(t, err)
	s := New(Config{Routes: func() *fleet.Routes { return &fleet.Routes{Rules: rules} }})
	return s, &Key{name: "key", standing: &standing{state: orphaned, rule: rules.Match("key")}}, &orphan{}
}

// A client can hear that a key has moved before the new owner announces it.
func TestEachNewOwnerGetsTimeToAdoptAKey(t *testing.T) {
	s, k, o := newOrphan(t, detector.Rule{})
	heir, next := &fleet.Link{}, &fleet.Link{}
	require.True(t, s.staysHot(k, o, nil, 30*time.Second))
	require.True(t, s.staysHot(k, o, heir, 31*time.Second))
	require.True(t, s.staysHot(k, o, next, 34*time.Second))
	require.False(t, s.staysHot(k, o, next, 34*time.Second+orphanGrace))
}

func TestOnlyReadsOfAnUnpinnedKeyProlongAnOrphan(t *testing.T) {
	for _, test := range []struct{ read, pinned, stays bool }{{true, false, true}, {true, true, false}, {false, false, false}} {
		s, k, o := newOrphan(t, detector.Rule{Window: time.Hour, Hold: time.Hour})
		if k.pinned = test.pinned; test.read {
			s.beginUse(k).lastRead.Store(int64(time.Second))
		}
		owner := &fleet.Link{}
		require.True(t, s.staysHot(k, o, owner, time.Second))
		require.Equal(t, test.stays, s.staysHot(k, o, owner, time.Second+orphanGrace), "%+v", test)
	}
}
