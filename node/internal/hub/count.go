package hub

import (
	"net"
	"slices"
	"sync"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/node/internal/episode"
	"github.com/hotkey/hotkey/node/internal/totals"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// These bound how long a large report holds the table's locks and the app's,
// which other apps can be waiting behind.
const countAtOnce, useAtOnce = 4096, 512

var sightingBuffers = sync.Pool{New: func() any { return new([]detector.Sighting) }}

// ClientName returns what episodes call a client: the name that it gave, or else its host.
func ClientName(given, address string) string {
	if host, _, err := net.SplitHostPort(address); given == "" && err == nil {
		return host
	}
	return given
}

// Count takes in a client's reads. Keys of other nodes, which a client with an old
// view may send, are counted too, but turn nothing hot. The keys are only lent:
// whatever keeps one must clone it.
func (a *App) Count(client episode.Client, report []detector.Access) {
	a.reported.Store(true)
	a.hub.counters.entries.Add(uint64(len(report)))
	var reads uint64
	for i := range report {
		reads += uint64(report[i].Count)
	}
	a.reads.Add(reads)
	for part := range slices.Chunk(report, countAtOnce) {
		a.count(client, part)
	}
}

func (a *App) count(client episode.Client, report []detector.Access) {
	now := a.now()
	buffer := sightingBuffers.Get().(*[]detector.Sighting)
	defer sightingBuffers.Put(buffer)
	sightings := a.detector.Count(now, report, (*buffer)[:0])
	defer clear(sightings) // their keys are only lent
	if *buffer = sightings; len(sightings) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	sightings = slices.DeleteFunc(sightings, func(s detector.Sighting) bool { return a.foreign(s.Key) })
	changes := a.detector.Judge(now, sightings)
	a.episodes.Reads(now, client, sightings)
	a.announce(changes)
	a.await(now, sightings)
}

// Use takes in what a client did besides reading. It may change the report.
func (a *App) Use(client episode.Client, report []detector.Usage) {
	for part := range slices.Chunk(report, useAtOnce) {
		a.mu.Lock()
		a.use(client, part)
		a.mu.Unlock()
	}
}

func (a *App) use(client episode.Client, report []detector.Usage) {
	a.reported.Store(true)
	report = slices.DeleteFunc(report, func(u detector.Usage) bool { return a.foreign(u.Key) })
	for _, usage := range report {
		a.traffic.Writes += uint64(usage.Writes)
	}
	now := a.now()
	a.panel.Add(now, report)
	a.episodes.Usage(now, client, report)
}

// countWrites counts one write of each key.
func (a *App) countWrites(client episode.Client, keys []string) {
	report := make([]detector.Usage, len(keys))
	for i, key := range keys {
		report[i] = detector.Usage{Key: key, Writes: 1}
	}
	a.use(client, report)
}

func (a *App) counts() totals.Counts {
	counts, figures := a.traffic, a.episodes.Figures()
	counts.Reads, counts.HotReads, counts.Refused = a.reads.Load(), figures.HotReads, figures.Refused
	return counts
}

// Totals returns an app's recent traffic on this node.
func (h *Hub) Totals(app string) []*pb.Totals {
	a := h.find(app)
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.series.List()
}
