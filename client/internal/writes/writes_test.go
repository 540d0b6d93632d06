package writes

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestAScanThatWasUnderWayDoesNotConfirmALaterPrefix(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stale, cursor := []bool{true, true}, 0
		oneKeyAtATime := func(context.Context, string) error {
			if stale[cursor], cursor = false, (cursor+1)%len(stale); cursor != 0 {
				return errors.New("still clearing")
			}
			return nil
		}
		w := New(NoCluster{}, func(_, _ []string) {})
		w.Open(w.NewLedger(Target{Tiers: []Tier{{Store: "shared", Clear: oneKeyAtATime}}}))
		request := &pb.Deletion{Prefixes: [][]byte{[]byte("product:")}, Stores: []string{"shared"}, Timeout: durationpb.New(time.Second)}
		fails := func(err error) { require.Error(t, err) }

		w.Delete(t.Context(), request, fails)
		stale[0] = true // written again, behind the cursor
		w.Delete(t.Context(), request, fails)

		go w.Run(t.Context())
		require.Zero(t, w.Drain(t.Context()))
		require.Equal(t, []bool{false, false}, stale)
	})
}

// counting is a cluster that counts the invalidations which it is told of.
type counting struct {
	NoCluster
	told int
}

func (c *counting) Invalidate(context.Context, Batch, bool) (bool, error) {
	c.told++
	return false, nil
}

func TestALateDeleteForAnotherWriterReachesTheClusterOnlyIfTheTierIsShared(t *testing.T) {
	for store, told := range map[string]int{"shared": 1, "": 0} {
		synctest.Test(t, func(t *testing.T) {
			cluster, failure := &counting{}, errors.New("too slow")
			w := New(cluster, func(_, _ []string) {})
			w.Open(w.NewLedger(Target{Tiers: []Tier{{Store: store, Clear: func(context.Context, string) (err error) {
				err, failure = failure, nil
				return err
			}}}}))
			w.Delete(t.Context(), &pb.Deletion{Prefixes: [][]byte{nil}, Stores: []string{store}, Timeout: durationpb.New(time.Second)}, func(err error) { require.Error(t, err) })
			go w.Run(t.Context())
			require.Zero(t, w.Drain(t.Context()))
			require.Equal(t, told, cluster.told)
		})
	}
}
