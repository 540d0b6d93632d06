package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/node/nodetest"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestWatchPostsKeysThatTurnHeavy(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1, lasting)
	in := newInbox(t, func() int { return http.StatusOK })
	report(t, cluster.API(0), "web", &pb.Access{Key: "before", Writes: 100})
	watch := start(t, "watch", "--nodes", cluster.Addrs()[0], "--changes", "--heavy", "--webhook", in.url)
	watch.err.await(t, "Watching for heavy keys")

	report(t, cluster.API(0), "web", &pb.Access{Key: "stock", Writes: 100}, &pb.Access{Key: "video", Size: 100 << 20})
	watch.out.await(t, `HEAVY +stock +[\d.,]+ writes/s\n`)
	watch.out.await(t, `HEAVY +video +[\d.]+.iB/s\n`)
	watch.stop(t)
	require.ElementsMatch(t, []string{"heavy stock", "heavy video"}, in.told())
	require.Regexp(t, "(?s)turned heavy.*`stock` is heavy: ", in.text)
}

func TestWatchSaysWhenItCannotListHeavyKeys(t *testing.T) {
	t.Parallel()
	cluster, door := nodetest.Start(t, 1, lasting), silentListener(t)
	go forward(door, cluster.Addrs()[0])
	watch := start(t, "watch", "--nodes", door.Addr().String(), "--app", "shop", "--changes", "--heavy")
	watch.err.await(t, "Watching app shop")
	watch.err.await(t, "Watching for heavy keys")

	door.Close() // the stream stays open, so it has nothing to report
	watch.err.await(t, "Cannot list the heavy keys")
	watch.stop(t)
}

func TestAHeavyKeyEasesOnlyOnItsOwnersWord(t *testing.T) {
	known := heavyKeys{}
	update := func(unreachable []string, keys ...*pb.KeyCount) (told []string) {
		for _, e := range known.update(&pb.ListHotKeysResponse{Keys: keys, Unreachable: unreachable}, time.Now()) {
			told = append(told, e.Type+" "+e.Key)
		}
		return told
	}
	written := func(key string, hot bool) *pb.KeyCount {
		return &pb.KeyCount{Key: key, Hot: hot, Reached: []pb.Measure{pb.Measure_MEASURE_WRITES}}
	}
	require.Equal(t, []string{"heavy a"}, update(nil, written("a", false), written("hot", true)))
	require.Empty(t, update(nil, written("a", true)), "it has only turned hot as well")
	require.Empty(t, update([]string{"its owner"}))
	require.Equal(t, []string{"eased a"}, update(nil))
	require.Equal(t, []string{"heavy a"}, update(nil, written("a", false)))
}
