package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func second(n int) *timestamppb.Timestamp { return timestamppb.New(time.Unix(int64(n), 0)) }

func hotAt(key string, since int) *pb.WatchResponse {
	return &pb.WatchResponse{Type: pb.EventType_EVENT_TYPE_HOT, Key: key, Time: second(since), Since: second(since), Mode: pb.Mode_MODE_CACHE}
}

func cooledAt(key string, at int) *pb.WatchResponse {
	return &pb.WatchResponse{Type: pb.EventType_EVENT_TYPE_COOLED, Key: key, Time: second(at)}
}

func syncedAt(at int) *pb.WatchResponse {
	return &pb.WatchResponse{Type: pb.EventType_EVENT_TYPE_SYNCED, Time: second(at)}
}

func beatAt(at int) *pb.WatchResponse {
	return &pb.WatchResponse{Type: pb.EventType_EVENT_TYPE_HEARTBEAT, Time: second(at)}
}

// episodeOf is running if end is 0.
func episodeOf(key string, start, end int, reached pb.Measure) *pb.Episode {
	e := &pb.Episode{Key: key, Start: second(start), Reached: []pb.Measure{reached}, Rule: &pb.Rule{Mode: pb.Mode_MODE_CACHE}}
	if end != 0 {
		e.End = second(end)
	}
	return e
}

// story returns a function that gives a watcher one more stream, and returns what it told of that.
func story(t *testing.T, changesOnly bool) func(missed []*pb.Episode, stream ...*pb.WatchResponse) []string {
	var told []string
	w := newWatcher(changesOnly, changesOnly, func(e event) error {
		told = append(told, fmt.Sprintf("%d %s %s%s", e.Time.Unix(), e.Type, e.Key, ifElse(e.heat != nil && !e.turned, e.Mode, "")))
		return nil
	})
	return func(missed []*pb.Episode, stream ...*pb.WatchResponse) []string {
		told = nil
		require.NoError(t, w.resume(missed))
		for _, news := range stream {
			require.NoError(t, w.handle(news))
		}
		return told
	}
}

func TestWatchPrintsAKeyAgainOnlyWhenItsModeChanges(t *testing.T) {
	next, observed := story(t, false), hotAt("k:", 1)
	observed.Mode = pb.Mode_MODE_OBSERVE
	require.Equal(t, []string{"1 hot k:", "2 synced "}, next(nil, hotAt("k:", 1), syncedAt(2)))
	require.Equal(t, []string{"3 synced "}, next(nil, hotAt("k:", 1), syncedAt(3)))
	require.Equal(t, []string{"1 hot k:observe", "4 synced "}, next(nil, observed, syncedAt(4)))
	require.Equal(t, []string{"5 cooled k:", "5 synced "}, next(nil, syncedAt(5)))
}

func TestChangesBeginAfterTheFirstWholeHotSet(t *testing.T) {
	next := story(t, true)
	invalidated := &pb.WatchResponse{Type: pb.EventType_EVENT_TYPE_INVALIDATED, Key: "a", Time: second(4)}
	require.Empty(t, next(nil, hotAt("a", 1)))
	require.Equal(t, []string{"5 hot c", "6 cooled b"},
		next(nil, hotAt("a", 1), hotAt("b", 2), syncedAt(3), invalidated, hotAt("c", 5), cooledAt("b", 6), beatAt(8)))
}

func TestAGapNeitherRepeatsNorHidesAChange(t *testing.T) {
	const reads, writes = pb.Measure_MEASURE_READS, pb.Measure_MEASURE_WRITES
	next, pinned, pinnedAnew := story(t, true), hotAt("pinned", 1), hotAt("pinned", 19)
	pinned.Pinned, pinnedAnew.Pinned = true, true
	next(nil, hotAt("stays", 1), hotAt("late", 1), hotAt("goes", 1), hotAt("again", 1), pinned, syncedAt(2), beatAt(10))

	missed := []*pb.Episode{
		episodeOf("twice", 18, 19, reads), episodeOf("again", 17, 0, reads), episodeOf("comes", 15, 0, reads),
		episodeOf("heavy", 14, 16, writes), episodeOf("pinned", 13, 14, reads), episodeOf("twice", 12, 13, reads),
		episodeOf("again", 1, 11, reads), episodeOf("goes", 1, 12, reads), episodeOf("stays", 1, 0, reads),
	}
	require.Equal(t, []string{
		"12 hot twice", "15 hot comes", "11 cooled again", "17 hot again", "13 cooled twice", "18 hot twice",
	}, next(missed), "the stream breaks at once")
	require.Equal(t, []string{"12 cooled goes", "19 cooled twice"},
		next(missed, hotAt("stays", 1), hotAt("again", 17), hotAt("comes", 16), pinnedAnew, syncedAt(20), hotAt("late", 1), beatAt(25)))

	require.Equal(t, []string{"25 cooled again", "28 hot again"}, next(nil, hotAt("again", 28), syncedAt(30)), "with no history")
}
