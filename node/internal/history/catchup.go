package history

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// A node may have missed checkpoints for this long before it last wrote its file.
	overlap   = time.Minute
	pollEvery = 100 * time.Millisecond
	pageSize  = 1000
)

// Peers is the way to the other nodes' histories.
type Peers interface {
	// Serving returns the ids of those that serve.
	Serving() []string
	// Apps fails while the peer is opening its file.
	Apps(ctx context.Context, peer string) ([]string, error)
	Page(ctx context.Context, peer string, request *pb.ListEpisodesRequest) (*pb.EpisodePage, error)
}

// fellBehind has CatchUp fetch what has happened since a time. Only Run may call it.
func (h *History) fellBehind(since time.Time) {
	select {
	case earlier := <-h.behind:
		if earlier.Before(since) {
			since = earlier
		}
	default:
	}
	h.behind <- since
}

// CatchUp fetches, once from each peer, what the node has missed while it was stopped
// or has lost with its file. Otherwise the history would go as disks are replaced.
// It also passes all that to resume, and runs until ctx ends.
func (h *History) CatchUp(ctx context.Context, peers Peers, resume Resume) {
	var since time.Time
	var fetched map[string]bool // nil until Run has looked at the file
	for pause := pollEvery; !h.config.Off && clock.Sleep(ctx, pause); {
		select {
		case since = <-h.behind:
			fetched = map[string]bool{}
		default:
		}
		before, serving := len(fetched), peers.Serving()
		var err error
		for _, peer := range serving {
			if fetched != nil && !fetched[peer] {
				if failure := h.fetch(ctx, peers, peer, since, resume); failure == nil {
					fetched[peer] = true
				} else {
					err = failure
				}
			}
		}
		if pause = pollEvery; err != nil {
			h.config.Log.Debug("cannot fetch a peer's history yet", "error", err)
			pause = retryEvery
		} else if len(fetched) > before {
			h.config.Log.Info("the history has caught up", "peers", len(fetched))
		}
	}
}

func (h *History) fetch(ctx context.Context, peers Peers, peer string, since time.Time, resume Resume) error {
	apps, err := peers.Apps(ctx, peer)
	for _, app := range apps {
		request := &pb.ListEpisodesRequest{App: app, PageSize: pageSize}
		if !since.IsZero() {
			request.Since = timestamppb.New(since.Add(-overlap))
		}
		for more := true; more && err == nil; {
			for h.queue.crowded(app) && clock.Sleep(ctx, pollEvery) {
				continue
			}
			var page *pb.EpisodePage
			page, err = peers.Page(ctx, peer, request)
			episodes := page.GetEpisodes()
			if len(episodes) > 0 {
				resume(map[string][]*pb.StoredEpisode{app: episodes})
				h.Add(app, episodes)
				request.PageToken = episode.IDOf(episodes[len(episodes)-1]).Token()
			}
			more = page.GetMore()
		}
	}
	return errors.Join(err, ctx.Err())
}
