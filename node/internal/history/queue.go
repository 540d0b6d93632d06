package history

import (
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/node/internal/fair"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// maxQueued is the memory for episodes that wait for the disk. One app gets half.
const maxQueued = 128 << 20

// entry is an episode that waits for the disk.
type entry struct {
	app     string
	id      episode.ID
	episode *pb.StoredEpisode
}

// queue holds episodes until they are written. A newer checkpoint takes the place of
// an older one, so a disk that fails for a while costs nothing.
type queue struct {
	mu   sync.Mutex
	room *fair.Pool
	apps map[string]map[episode.ID]*pb.StoredEpisode
}

func newQueue() *queue {
	return &queue{room: fair.NewPool(maxQueued), apps: map[string]map[episode.ID]*pb.StoredEpisode{}}
}

// weigh estimates the memory of an episode, which may be nil.
func weigh(e *pb.StoredEpisode) int { return 2*proto.Size(e) + 1024*len(e.GetStints()) }

// add returns how many of the episodes found no room.
func (q *queue) add(app string, episodes []*pb.StoredEpisode) (lost int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range episodes {
		id := episode.IDOf(e)
		before := q.apps[app][id]
		if e = episode.Merge(before, e); !q.room.Take(app, weigh(e)) {
			lost++
			continue
		}
		if q.room.Return(app, weigh(before)); q.apps[app] == nil {
			q.apps[app] = map[episode.ID]*pb.StoredEpisode{}
		}
		q.apps[app][id] = e
	}
	return lost
}

// peek returns the entries of each app in order, up to a limit for each, so that
// one app's flood keeps no other waiting for long.
func (q *queue) peek(each int) (entries []entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for app, episodes := range q.apps {
		ids := slices.SortedFunc(maps.Keys(episodes), episode.ID.Compare)
		for _, id := range ids[:min(each, len(ids))] {
			entries = append(entries, entry{app, id, episodes[id]})
		}
	}
	return entries
}

// written removes the entries that have not changed since peek.
func (q *queue) written(entries []entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range entries {
		if episodes := q.apps[e.app]; episodes[e.id] == e.episode {
			q.room.Return(e.app, weigh(e.episode))
			if delete(episodes, e.id); len(episodes) == 0 {
				delete(q.apps, e.app)
			}
		}
	}
}

// crowded reports whether an app has more waiting than a few writes will take.
func (q *queue) crowded(app string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.apps[app]) > turn
}

func (q *queue) list(app string, query episode.Query) *pb.EpisodePage {
	q.mu.Lock()
	episodes := maps.Clone(q.apps[app])
	q.mu.Unlock()
	return episode.Select(query, episodes, func(e *pb.StoredEpisode) *pb.StoredEpisode { return e })
}
