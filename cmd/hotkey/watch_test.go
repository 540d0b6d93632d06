package main

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestWatchPrintsAKeyAgainOnlyWhenItsModeChanges(t *testing.T) {
	var lines []string
	w := watcher{hot: map[string]pb.Mode{}, print: func(e event) error {
		lines = append(lines, strings.Join(strings.Fields(e.String())[1:], " "))
		return nil
	}}
	// Each is the hot set of a new stream.
	for _, mode := range []pb.Mode{pb.Mode_MODE_CACHE, pb.Mode_MODE_CACHE, pb.Mode_MODE_OBSERVE} {
		require.NoError(t, w.handle(&pb.WatchResponse{Type: pb.EventType_EVENT_TYPE_HOT, Key: "k", Mode: mode}, maps.Clone(w.hot)))
	}
	require.Equal(t, []string{"HOT k (cache)", "HOT k (observe)"}, lines)
}
