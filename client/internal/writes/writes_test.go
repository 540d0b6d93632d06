package writes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

func (c *counting) Invalidate(context.Context, time.Time, Batch, bool) (bool, error) {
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

// outage is a cluster that is down at first, and then keeps what it is told.
type outage struct {
	NoCluster
	over bool
	told []Batch
}

func (o *outage) Invalidate(_ context.Context, _ time.Time, batch Batch, _ bool) (bool, error) {
	if !o.over {
		return false, errors.New("no node is linked")
	}
	o.told = append(o.told, batch)
	return false, nil
}

// retried returns what the cluster hears of some prefixes once it is back.
func retried(t *testing.T, batches ...Batch) []Batch {
	t.Helper()
	cluster := &outage{}
	synctest.Test(t, func(t *testing.T) {
		w := New(cluster, func(_, _ []string) {})
		for _, batch := range batches {
			require.Error(t, w.InvalidatePrefixes(t.Context(), batch, nil))
		}
		cluster.over = true
		go w.Run(t.Context())
		require.Zero(t, w.Drain(t.Context()))
		require.Zero(t, w.bytes.Load())
	})
	return cluster.told
}

func TestARetriedImportDropsNoOtherPrefixsFilter(t *testing.T) {
	batches := []Batch{{Prefixes: []string{"product:"}}, {Prefixes: []string{"user:"}, AddsRows: true}}
	require.ElementsMatch(t, batches, retried(t, batches...))
}

func TestTooManyPrefixesAreWidenedNoFurtherThanNeeded(t *testing.T) {
	var batches []Batch
	for user := range 500 {
		batches = append(batches, Batch{Prefixes: []string{fmt.Sprintf("orders:%d:", user), fmt.Sprintf("carts:%d:", user)}})
	}
	told := retried(t, batches...)
	require.Len(t, told, 1)
	require.LessOrEqual(t, len(told[0].Prefixes), maxPrefixes)
	covered := func(key string) bool {
		return slices.ContainsFunc(told[0].Prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	}
	for _, batch := range batches {
		require.True(t, covered(batch.Prefixes[0]) && covered(batch.Prefixes[1]), batch.Prefixes)
	}
	require.False(t, covered("product:1"))
}
