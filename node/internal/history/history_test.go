package history

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/hotkey/hotkey/internal/testkit/race"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

func TestPagingAndSearch(t *testing.T) {
	h := open(t, t.TempDir(), 4<<20)
	fill(t, h, "shop", 250, func(i int) string { return product(i % 50) })
	h.Add("shop", []*pb.StoredEpisode{sample("queued\xff", time.Now(), 0)})
	h.Add("cart", []*pb.StoredEpisode{sample("product:7", time.Now(), 0)})

	all := keys(h, "shop", episode.Query{})
	require.Len(t, all, 251)
	require.Equal(t, []string{"queued\xff", "product:49", "product:48"}, all[:3])
	require.Equal(t, all, keys(h, "shop", episode.Query{Size: 7}))
	require.Equal(t, strings.Fields(strings.Repeat("product:7 ", 5)), keys(h, "shop", episode.Query{Key: "product:7", Size: 2}))
	require.Len(t, keys(h, "shop", episode.Query{Contains: ":4", Size: 9}), 5*11)
	require.Empty(t, keys(h, "shop", episode.Query{Contains: "storefront"}), "that is in a client's name")
	require.Empty(t, keys(h, "other", episode.Query{}))
}

func TestSinceFindsWhatStartedLongBefore(t *testing.T) {
	h, now := open(t, t.TempDir(), 4<<20), time.Now()
	h.Add("shop", []*pb.StoredEpisode{
		sample("over", now.Add(-3*time.Hour), time.Minute), sample("long over", now.Add(-week), 24*time.Hour),
		sample("short", now.Add(-2*time.Hour-time.Minute), 2*time.Minute), sample("for a month", now.Add(-30*24*time.Hour), 30*24*time.Hour),
	})
	require.True(t, h.work(true))
	require.Equal(t, []string{"short", "for a month"}, keys(h, "shop", episode.Query{Since: now.Add(-2 * time.Hour), Size: 1}))
}

func TestEpisodesStayForTheirTimeAfterTheirEnd(t *testing.T) {
	h, now := open(t, t.TempDir(), 4<<20), time.Now()
	h.Add("shop", []*pb.StoredEpisode{sample("stays", now.Add(-week-time.Hour), 2*time.Hour), sample("goes", now.Add(-week-time.Hour), time.Minute)})
	h.Add("gone", []*pb.StoredEpisode{sample("goes", now.Add(-2*week), time.Minute)})
	require.True(t, h.work(false))
	require.Equal(t, []string{"stays"}, keys(h, "shop", episode.Query{}))
	require.True(t, h.work(true))
	h.config.Keep = 10 * week
	require.Equal(t, []string{"stays"}, keys(h, "shop", episode.Query{}), "the other has left the file too")
	require.Equal(t, []string{"shop"}, h.Apps())
}

func TestStintsMergeInAnyOrderAndTheRunningAreResumed(t *testing.T) {
	dir, start := t.TempDir(), time.Now().Add(-time.Minute)
	version := func(id, revision, reads uint64) []*pb.StoredEpisode {
		e := sample("k", start, time.Duration(id)*time.Second)
		s := e.GetStints()[0]
		s.Id, s.Revision, s.Ended, s.Reads.Total = id, revision, false, reads
		return []*pb.StoredEpisode{e, sample("ended", start, time.Second)}
	}
	var running map[string][]*pb.StoredEpisode
	for _, checkpoints := range [][]*pb.StoredEpisode{version(2, 1, 5), version(1, 2, 200), version(1, 1, 100), version(2, 1, 5)} {
		h := open(t, dir, 4<<20)
		h.Add("shop", checkpoints)
		running = runOnce(t, h)
	}
	require.Len(t, running["shop"], 1)
	require.EqualValues(t, 205, episode.Present(running["shop"][0], time.Now()).GetReads())
}

func TestAWeekOfEpisodesFitsAndItsFirstPageCostsNoMore(t *testing.T) {
	n := 100_000
	if race.Enabled { // a tenth as many in a tenth of the room
		n /= 10
	}
	h := open(t, t.TempDir(), 256<<20/100_000*int64(n))
	fill(t, h, "shop", n, product)
	t.Logf("%d episodes take %d MiB", n, h.fileSize()>>20)
	require.Zero(t, h.Stats().Evicted)
	for _, since := range []time.Duration{week, 24 * time.Hour, 0} {
		require.NoError(t, h.read(func(tx *bbolt.Tx) {
			s, _ := findShelf(tx, "shop")
			_, visited := s.list(episode.Query{Before: episode.Latest, Size: 100, Since: time.Now().Add(-since)})
			if since > 0 {
				require.Equal(t, 101, visited)
			} else {
				require.Less(t, visited, n/100, "an hour's worth")
			}
		}))
	}
}

func BenchmarkFirstPage(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		h := open(b, b.TempDir(), 256<<20)
		fill(b, h, "shop", n, product)
		for name, key := range map[string]string{"all": "", "one key": product(0)} {
			b.Run(fmt.Sprint(name, " of ", n), func(b *testing.B) {
				for b.Loop() {
					page, _ := h.List("shop", episode.Query{Before: episode.Latest, Size: 100, Key: key})
					require.NotEmpty(b, page.GetEpisodes())
				}
				b.ReportMetric(float64(h.fileSize())/(1<<20), "file-MiB")
			})
		}
	}
}

func TestAFloodStaysWithinTheCapAndCostsOnlyItsOwnApp(t *testing.T) {
	for name, key := range map[string]func(int) string{
		"short keys":  product,
		"mixed sizes": func(i int) string { return strings.Repeat("k", i*i%4080) + product(i) },
	} {
		t.Run(name, func(t *testing.T) {
			h := open(t, t.TempDir(), 2<<20)
			fill(t, h, "quiet", 100, product)
			fill(t, h, "noisy", 3000, key)
			require.Len(t, keys(h, "quiet", episode.Query{}), 100)
			noisy := keys(h, "noisy", episode.Query{})
			require.Equal(t, key(2999), noisy[0])
			require.Equal(t, key(3000-len(noisy)), noisy[len(noisy)-1], "the oldest went")
			require.EqualValues(t, 3000-len(noisy), h.Stats().Evicted)

			fill(t, h, "second", 1500, key)
			h.setFile(nil)
			h = open(t, h.config.Dir, 2<<20) // a file that has been through all that is sound
			require.InEpsilon(t, len(keys(h, "noisy", episode.Query{})), len(keys(h, "second", episode.Query{})), 0.2)
		})
	}
}

func TestALowerCapShrinksTheFileAndKeepsTheLatest(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir, 64<<20)
	fill(t, h, "shop", 5000, product)
	require.Greater(t, h.fileSize(), int64(4<<20))
	h.setFile(nil)
	h = open(t, dir, 4<<20)
	require.LessOrEqual(t, h.fileSize(), int64(4<<20))
	kept := keys(h, "shop", episode.Query{})
	require.Equal(t, product(4999), kept[0])
	require.Greater(t, len(kept), 1000)
	require.NoFileExists(t, h.path+".new")
}

func TestAFileThatReachesTheCapIsRewritten(t *testing.T) {
	h := open(t, t.TempDir(), 4<<20)
	fill(t, h, "shop", 100, product)
	h.file.db.MaxSize = int(h.fileSize()) // as if all that is free were of no use
	fill(t, h, "cart", 500, product)
	require.Equal(t, 4<<20, h.file.db.MaxSize)
	require.Len(t, keys(h, "shop", episode.Query{}), 100)
	require.Len(t, keys(h, "cart", episode.Query{}), 500)
}

func TestOffStoresNothing(t *testing.T) {
	dir := t.TempDir()
	h := New(Config{Dir: dir, Off: true})
	h.Add("shop", []*pb.StoredEpisode{sample("secret", time.Now(), 0)})
	runOnce(t, h)
	page, why := h.List("shop", episode.Query{Before: episode.Latest, Size: 1})
	require.Empty(t, page.GetEpisodes())
	require.Equal(t, "history is switched off", why)
	require.NoFileExists(t, filepath.Join(dir, FileName))
}

func TestFormat1Opens(t *testing.T) {
	dir := t.TempDir()
	fixture, err := os.ReadFile("testdata/format-1.db")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), fixture, 0o600))
	h := open(t, dir, 4<<20)
	h.config.Keep = 100 * 365 * 24 * time.Hour
	require.Equal(t, []string{"cart", "shop"}, h.Apps())
	require.Equal(t, []string{"\xff\x00"}, keys(h, "cart", episode.Query{}))

	page, _ := h.List("shop", episode.Query{Before: episode.Latest, Size: 10, Key: "product:42"})
	require.Len(t, page.GetEpisodes(), 1)
	shown, err := protojson.Marshal(episode.Present(page.GetEpisodes()[0], time.Now()))
	require.NoError(t, err)
	require.JSONEq(t, `{
		"key": "product:42", "start": "2026-11-27T09:00:00Z", "end": "2026-11-27T09:00:03Z",
		"rule": {"prefix": "product:", "threshold": 200, "window": "10s", "hold": "1s", "mode": "MODE_CACHE", "writeThreshold": 5},
		"reached": ["MEASURE_READS", "MEASURE_WRITES"], "reads": "1000", "writes": "6", "bytes": "9000",
		"peakRate": 400, "peakWriteRate": 6, "peakByteRate": 9000, "size": 30, "localReads": "250", "admitted": "7", "refused": "8",
		"clients": [{"name": "web-2", "reads": "700", "writes": "6"}, {"name": "web-1", "reads": "100"}],
		"curve": {"start": "2026-11-27T08:59:59Z", "step": "1s", "reads": [200, 400, 100, 300, 0], "writes": [0, 0, 0, 6, 0], "bytes": [0, 0, 0, 9000, 0]}
	}`, string(shown))
	running := runOnce(t, h)["cart"]
	require.Len(t, running, 1)
	require.Equal(t, running[0].GetStart()+1, running[0].GetStints()[0].GetHotSince())
}

func TestAHistoryIsOpeningUntilItKnowsItsAppsOrHasFailed(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir, 4<<20)
	fill(t, first, "shop", 1, product)
	first.setFile(nil)

	h := New(first.config)
	defer h.setFile(nil)
	require.True(t, h.Opening())
	require.True(t, h.work(false))
	require.False(t, h.Opening())
	require.Equal(t, []string{"shop"}, h.Apps())

	// The file cannot grow, and there is no place for a compact copy.
	require.NoError(t, os.MkdirAll(filepath.Join(dir, FileName+".new", "full"), 0o700))
	h.file.db.MaxSize = 1
	h.Add("shop", []*pb.StoredEpisode{sample(strings.Repeat("k", 1<<20), time.Now(), time.Minute)})
	require.False(t, h.work(false))
	require.False(t, h.Opening())
	require.False(t, New(Config{Off: true}).Opening())
}
