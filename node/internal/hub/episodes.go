package hub

import (
	"iter"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/outbox"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// checkpointsAtOnce keeps a message small even if its keys are of the longest.
const checkpointsAtOnce = 128

// wall returns the time of day of a time on the hub's clock.
func (h *Hub) wall(at time.Duration) time.Time { return time.Now().Add(at - h.clock.Now()) }

// record has every node store checkpoints of this one's episodes.
func (a *App) record(checkpoints []*pb.StoredEpisode) {
	if len(checkpoints) > 0 {
		a.store(checkpoints)
		a.hub.Followers.Stream(a.episodeNews(checkpoints))
	}
}

func (a *App) store(checkpoints []*pb.StoredEpisode) {
	if store := a.hub.config.Store; store != nil {
		store(a.name, checkpoints)
	}
}

func (a *App) episodeNews(checkpoints []*pb.StoredEpisode) iter.Seq[*pb.News] {
	return outbox.Map(slices.Chunk(checkpoints, checkpointsAtOnce), func(page []*pb.StoredEpisode) *pb.News {
		return &pb.News{App: a.name, Body: &pb.News_Episodes{Episodes: &pb.EpisodePage{Episodes: page}}}
	})
}

func (a *App) hearEpisodes(checkpoints []*pb.StoredEpisode) {
	for _, e := range checkpoints {
		a.episodes.Hear(a.now(), e)
	}
}

// Resume lets each app go on with the episodes that were left running, here or on other nodes.
func (h *Hub) Resume(running map[string][]*pb.StoredEpisode) {
	for name, episodes := range running {
		if len(episodes) == 0 {
			continue
		}
		if a, err := h.Open(name); err == nil {
			a.mu.Lock()
			a.hearEpisodes(episodes)
			a.mu.Unlock()
			a.Release()
		}
	}
}

// Running answers a query from the episodes that this node is counting.
func (h *Hub) Running(app string, q episode.Query) *pb.EpisodePage {
	a := h.find(app)
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.episodes.Running(a.now(), q)
}
