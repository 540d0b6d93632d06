package confirm_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// threeNodes answers at once, but for the nodes that are given a delay.
type threeNodes struct {
	delays  map[string]time.Duration
	answers map[string]error
	asked   []string
}

func (n *threeNodes) Reach() (*lease.View, []string, bool) {
	ids, view := []string{"a", "b", "c"}, &lease.View{}
	for _, id := range ids {
		view.Nodes = append(view.Nodes, lease.Entry{ID: id, Name: id})
	}
	return view, ids, false
}

func (n *threeNodes) Send(_ context.Context, id string, _ *pb.Invalidation, reply confirm.Reply) {
	n.asked = append(n.asked, id)
	time.AfterFunc(n.delays[id], func() { reply.Give(n.answers[id]) })
}

func TestRunNeedsTheAnswersOfTwoNodesInOneRound(t *testing.T) {
	refusal, tierFailure := errors.New("refused"), confirm.TierError("a tier failed")
	for name, c := range map[string]struct {
		nodes threeNodes
		asked []string
		want  error
	}{
		"both answer":   {asked: []string{"a", "b"}},
		"one refuses":   {threeNodes{answers: map[string]error{"b": refusal}}, []string{"a", "b", "a", "c"}, nil},
		"a tier fails":  {threeNodes{answers: map[string]error{"b": tierFailure}}, []string{"a", "b"}, tierFailure},
		"one is silent": {threeNodes{delays: map[string]time.Duration{"a": time.Minute}}, []string{"a", "b", "b", "c"}, nil},
		"a late answer does not count for the next round": {
			threeNodes{delays: map[string]time.Duration{"a": lease.AckTimeout + time.Second, "c": time.Minute}},
			[]string{"a", "b", "b", "c"}, confirm.ErrTooSlow,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				deadline := time.Now().Add(lease.AckTimeout + 2*time.Second)
				require.ErrorIs(t, confirm.Run(t.Context(), deadline, &c.nodes, []string{"key"}, nil), c.want)
				require.Equal(t, c.asked, c.nodes.asked)
				require.False(t, time.Now().After(deadline))
			})
		})
	}
}
