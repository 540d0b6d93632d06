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

		require.Error(t, w.Delete(t.Context(), request))
		stale[0] = true // written again, behind the cursor
		require.Error(t, w.Delete(t.Context(), request))

		go w.Run(t.Context())
		require.Zero(t, w.Drain(t.Context()))
		require.Equal(t, []bool{false, false}, stale)
	})
}
