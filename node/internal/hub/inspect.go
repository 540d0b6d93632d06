package hub

import (
	"sync/atomic"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type counters struct{ entries, invalidations, pushedInvalidations atomic.Uint64 }

// Stats describes a hub. Its totals count from the node's start.
type Stats struct {
	Table             detector.TableStats
	Clients, Watchers int
	Apps              []AppStats
	// Entries of reports; keys and prefixes invalidated; and those of them that went to clients.
	Entries, Invalidations, PushedInvalidations uint64
}

// AppStats describes an app that has rules, clients, hot keys or recent reports.
type AppStats struct {
	Name                            string
	Clients, OwnHotKeys, AllHotKeys int
	RulesVersion, Reads, Writes     uint64
	Episodes                        episode.Figures
}

// Stats returns the hub's figures.
func (h *Hub) Stats() Stats {
	clients, _ := h.links.Used()
	watchers, _ := h.watchers.Used()
	stats := Stats{
		Table: h.table.Stats(), Clients: clients, Watchers: watchers,
		Entries:       h.counters.entries.Load(),
		Invalidations: h.counters.invalidations.Load(), PushedInvalidations: h.counters.pushedInvalidations.Load(),
	}
	for _, a := range h.all() {
		a.mu.Lock()
		app := AppStats{a.name, len(a.links), a.detector.Len(), a.detector.Len() + len(a.copies), a.rules.GetVersion(), a.reads.Load(), a.traffic.Writes, a.episodes.Figures()}
		if a.configured || a.reported.Load() || app.Clients+app.AllHotKeys > 0 {
			stats.Apps = append(stats.Apps, app)
		}
		a.mu.Unlock()
	}
	return stats
}

// hotSetSize returns how many hot keys an app has in the whole cluster, and their bytes.
func (h *Hub) hotSetSize(app string) (keys, bytes int) {
	a := h.find(app)
	if a == nil {
		return 0, 0
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for key := range a.watchers.hot {
		bytes += len(key)
	}
	return len(a.watchers.hot) + a.episodes.Figures().Heavy, bytes
}

// Clients lists the app's linked clients.
func (a *App) Clients() (clients []*pb.ClientInfo) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for l := range a.links {
		clients = append(clients, &pb.ClientInfo{
			Name: l.name, Address: l.address, LinkedFor: durationpb.New(a.now() - l.since),
			Hits: l.ping.GetHits(), Misses: l.ping.GetMisses(), Leased: l.ping.GetLeased(),
			ShortLease: l.ping.GetShortLease(), Holds: uint32(a.directory.Holds(l)),
		})
	}
	return clients
}
