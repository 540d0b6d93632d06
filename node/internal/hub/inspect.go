package hub

import (
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

type totals struct{ entries, invalidations, pushedInvalidations atomic.Uint64 }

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
	RulesVersion                    uint64
}

// Stats returns the hub's figures.
func (h *Hub) Stats() Stats {
	clients, _ := h.links.Used()
	watchers, _ := h.watchers.Used()
	stats := Stats{
		Table: h.table.Stats(), Clients: clients, Watchers: watchers,
		Entries:       h.totals.entries.Load(),
		Invalidations: h.totals.invalidations.Load(), PushedInvalidations: h.totals.pushedInvalidations.Load(),
	}
	for _, a := range h.all() {
		a.mu.Lock()
		app := AppStats{a.name, len(a.links), a.detector.Len(), a.detector.Len() + len(a.copies), a.rules.GetVersion()}
		if a.configured || a.reported.Load() || app.Clients+app.AllHotKeys > 0 {
			stats.Apps = append(stats.Apps, app)
		}
		a.mu.Unlock()
	}
	return stats
}

// hotSetSize returns how many hot keys an app has in the whole cluster, and their bytes.
func (h *Hub) hotSetSize(app string) (keys, bytes int) {
	h.mu.Lock()
	a := h.apps[app]
	h.mu.Unlock()
	if a == nil {
		return 0, 0
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for key := range a.watchers.hot {
		bytes += len(key)
	}
	return len(a.watchers.hot), bytes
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

// Own lists this node's hot and warm keys.
func (a *App) Own() (hot, warm []*pb.KeyCount) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key := range a.detector.Hot() {
		hot = append(hot, a.describe(a.detector.Status(a.now(), key)))
	}
	for key := range a.detector.Warm() {
		warm = append(warm, a.describe(a.detector.Status(a.now(), key)))
	}
	return hot, warm
}

// Copies lists the hot keys of the other nodes, whose counts this node does not know.
func (a *App) Copies() (hot []*pb.KeyCount) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key := range a.copies {
		hot = append(hot, a.describe(detector.Status{Key: key, Rule: a.detector.Rules().Match(key)}))
	}
	return hot
}

func (a *App) describe(s detector.Status) *pb.KeyCount {
	described := &pb.KeyCount{
		Count: s.Count, Rate: s.Rate, Pinned: s.Pinned, Owner: a.view.Node(a.view.Owner(s.Key)).Name,
		Threshold: s.Rule.Threshold, Window: durationpb.New(s.Rule.Window), Mode: wire.EncodeMode(s.Rule.Mode),
	}
	described.Key, described.KeyBytes = wire.Twin(s.Key)
	if s.Hot {
		described.HotFor = durationpb.New(a.now() - s.Since)
	}
	if s.Hot && !s.Pinned {
		described.CoolsIn = durationpb.New(max(0, s.Until-a.now()))
	}
	return described
}

// Explain says why one of this node's keys is or is not hot.
func (a *App) Explain(key string) *pb.ExplainResponse {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.detector.Status(a.now(), key)
	evicting := s.Rule.Mode != detector.ModeIgnore && a.detector.Evicting(a.now(), key)
	return &pb.ExplainResponse{
		Hot: s.Hot, Reason: reason(s, a.now(), evicting), Evicting: evicting, Key: a.describe(s),
		Rule: wire.EncodeRule(*s.Rule), BuiltIn: s.Rule.IsBuiltIn(),
		Partition: uint32(ring.PartitionOf(ring.Hash(key))),
	}
}

func reason(s detector.Status, now time.Duration, evicting bool) string {
	threshold := uint64(s.Rule.Threshold)
	reads := fmt.Sprintf("%d reads in the last %v", s.Count, s.Rule.Window)
	var text string
	switch {
	case s.Pinned:
		text = "it is pinned"
	case s.Rule.Mode == detector.ModeIgnore:
		text = "its rule's mode is ignore, so its reads are not counted"
	case s.Hot && s.Count >= threshold:
		text = fmt.Sprintf("%s reach the threshold of %d", reads, threshold)
	case s.Hot:
		text = fmt.Sprintf("it was at its threshold, and is held for another %v; it has had %s", max(0, s.Until-now).Round(100*time.Millisecond), reads)
	case s.Count >= threshold:
		text = fmt.Sprintf("%s reach the threshold of %d, but the app's hot set is full of hotter keys (see --max-hot-keys)", reads, threshold)
	default:
		text = fmt.Sprintf("%s are %d short of the threshold of %d", reads, threshold-s.Count, threshold)
	}
	if s.Hot && s.Rule.Mode == detector.ModeObserve {
		text += "; its rule's mode is observe, so clients neither cache nor limit it"
	}
	if evicting {
		text += "; the count may be too low, because the app has filled its part of the table and its counts are being evicted (see --memory)"
	}
	return text
}
