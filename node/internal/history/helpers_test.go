package history

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const week = 7 * 24 * time.Hour

// sample returns an episode as large as they come with a short key: a full curve, and ten clients.
func sample(key string, start time.Time, length time.Duration) *pb.StoredEpisode {
	stint := &pb.Stint{
		Id: 1, Revision: 1, Updated: start.Add(length).UnixMilli(), Ended: true, Rule: wire.EncodeRule(*detector.BuiltIn().Match(key)),
		Reached: []pb.Measure{pb.Measure_MEASURE_READS}, Reads: &pb.Tally{Total: 120_000, Peak: 2000, Halvings: 1},
	}
	for range 60 {
		stint.Reads.Curve = append(stint.Reads.Curve, 2000)
	}
	for i := range 10 {
		stint.Clients = append(stint.Clients, &pb.ClientCount{Name: fmt.Sprint("storefront-7d9f8b6c4-x2k9", i), Reads: 12_000})
	}
	return &pb.StoredEpisode{Key: []byte(key), Start: start.UnixMilli(), Stints: []*pb.Stint{stint}}
}

// open returns a history that the test drives itself, with no Run.
func open(t testing.TB, dir string, maxBytes int64) *History {
	h := New(Config{Dir: dir, MaxBytes: maxBytes, Keep: week, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	t.Cleanup(func() { h.setFile(nil) })
	h.work(false)
	return h
}

// fill stores n episodes, evenly over the last six days and in their order.
func fill(t testing.TB, h *History, app string, n int, key func(i int) string) {
	h.file.db.NoSync = true
	first := time.Now().Add(-6 * 24 * time.Hour)
	for i := range n {
		h.Add(app, []*pb.StoredEpisode{sample(key(i), first.Add(6*24*time.Hour/time.Duration(n)*time.Duration(i)), time.Minute)})
		if i%1000 == 999 || i == n-1 {
			require.True(t, h.work(false))
			require.LessOrEqual(t, h.fileSize(), h.config.MaxBytes)
		}
	}
}

func product(i int) string { return fmt.Sprint("product:", i) }

// keys lists all that a query finds, page by page.
func keys(h *History, app string, q episode.Query) (found []string) {
	if q.Before == (episode.ID{}) {
		q.Before = episode.Latest
	}
	if q.Size == 0 {
		q.Size = 1000
	}
	for {
		page, _ := h.List(app, q)
		for _, e := range page.GetEpisodes() {
			found, q.Before = append(found, string(e.GetKey())), episode.IDOf(e)
		}
		if !page.GetMore() {
			return found
		}
	}
}

// runOnce runs a history until it has opened its file and written its queue, and returns what it resumed.
func runOnce(t *testing.T, h *History) (running map[string][]*pb.StoredEpisode) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	h.Run(ctx, func(found map[string][]*pb.StoredEpisode) {
		running = found
		stop()
	})
	return running
}
