package core

import (
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

// linked returns a client of one node, which holds the key "hot" hot.
func linked(t *testing.T, rules ...*pb.Rule) (*Reads, *fleet.Link) {
	view := &pb.View{
		Protocol: wire.Protocol, Nodes: []*pb.RosterEntry{{Id: "node", Name: "node", Generation: 1, Address: "127.0.0.1:1", GossipAddress: "127.0.0.1:2"}},
		Owners: []string{"node"}, Partitions: make([]uint32, ring.Partitions),
	}
	c, err := greeted(t,
		&pb.Down{Body: &pb.Down_View{View: view}},
		&pb.Down{Body: &pb.Down_Rules{Rules: &pb.RuleSet{Rules: rules}}},
		&pb.Down{Body: &pb.Down_Hot{Hot: wire.PackKeys([]string{"hot"})}},
		&pb.Down{Body: &pb.Down_Pong{}},
	)
	require.NoError(t, err)
	return NewReads(c), c.Router.Routes().Links[0]
}

func reportedUsage(t *testing.T, r *Reads, link *fleet.Link) (usage []detector.Usage) {
	r.Gather()
	r.Send()
	for _, message := range link.Next().GetMessages() {
		some, err := wire.UnpackUsage(message.GetUsage())
		require.NoError(t, err)
		usage = append(usage, some...)
	}
	return usage
}

func TestWritesAndLargeOrHotValuesAreReported(t *testing.T) {
	r, link := linked(t, &pb.Rule{Key: "ignored", Mode: pb.Mode_MODE_IGNORE})
	for range 3 {
		for key, size := range map[string]int{"hot": 10, "small": 10, "large": 1 << 20, "unknown": -1, "ignored": 1 << 20, "": 1 << 20} {
			r.ObserveSize(ring.Hash(key), key, size)
		}
		buffer := []byte("written")
		r.ObserveWrite(ring.Hash("written"), unsafe.String(&buffer[0], len(buffer)), 5)
		clear(buffer)
	}
	require.ElementsMatch(t, []detector.Usage{
		{Key: "hot", Bytes: 30, Size: 10}, {Key: "large", Bytes: 3 << 20, Size: 1 << 20}, {Key: "written", Writes: 3, Size: 5},
	}, reportedUsage(t, r, link))
	require.Empty(t, reportedUsage(t, r, link))
}

func TestAHotKeyReportsItsHitsAndItsLimitsVerdicts(t *testing.T) {
	r, link := linked(t, &pb.Rule{Key: "hot", Limit: wire.EncodeLimit(detector.Limit{Count: 2, Per: time.Hour, Burst: 2})})
	hot := r.core.Hot.Get("hot")
	for range 5 {
		r.core.Hot.Meter(hot).Hit(100)
		hot.Bucket().Take(0)
	}
	require.Equal(t, []detector.Usage{{Key: "hot", Bytes: 500, Size: 100, Local: 5, Admitted: 2, Refused: 3}}, reportedUsage(t, r, link))
}

func TestAWriteAndItsInvalidationCountOnce(t *testing.T) {
	const w, i = observed, invalidated
	for _, test := range []struct {
		signs  []sign
		apart  time.Duration
		writes int
	}{
		{[]sign{w, i}, 0, 1}, {[]sign{i, w}, 0, 1}, {[]sign{w, w, i, i}, 0, 2}, {[]sign{w, i, i}, 0, 2},
		{[]sign{w, w, w}, 0, 3}, {[]sign{w, i}, 2 * pairWithin, 2},
	} {
		var p pairs
		writes := 0
		for n, s := range test.signs {
			if p.isNew(7, s, time.Duration(n)*test.apart) {
				writes++
			}
		}
		require.Equal(t, test.writes, writes, "%v", test)
	}
}

func TestCountingUseAllocatesNothing(t *testing.T) {
	r, _ := linked(t)
	for _, key := range []string{"hot", "cold"} {
		require.Zero(t, testing.AllocsPerRun(100, func() {
			r.ObserveSize(ring.Hash(key), key, 1<<20)
			r.ObserveWrite(ring.Hash(key), key, 10)
		}))
	}
}
