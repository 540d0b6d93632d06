package front

import "github.com/hotkey/hotkey/client/internal/core"

// Stats describes a front since it began.
type Stats struct {
	// Commands is all that clients have sent.
	Commands uint64
	// Hits and Misses are the reads of keys under the prefixes that were answered from memory, and by Redis.
	Hits, Misses uint64
	// Unconfirmed is how often a write's reply went back before the cluster had confirmed its invalidation.
	Unconfirmed uint64
	// CachedKeys and CachedBytes are what is in memory now.
	CachedKeys  int
	CachedBytes int64
	// Untracked is how many servers cannot tell the front of changes now. Nothing of theirs is cached.
	Untracked int
}

// Stats returns the front's figures.
func (f *Front) Stats() Stats {
	figures := f.figures()
	stats := Stats{
		Commands: f.commands.Total(), Hits: figures.Hits, Misses: figures.Misses, Unconfirmed: f.announcer.unconfirmed.Load(),
		CachedKeys: figures.Cached, CachedBytes: figures.Bytes,
	}
	for _, server := range f.allServers() {
		if server.untracked.Load() {
			stats.Untracked++
		}
	}
	return stats
}

func (f *Front) figures() core.Figures {
	figures := core.Figures{Figures: f.cache.store.Figures(), Misses: f.misses.Total()}
	figures.Hits = f.hits.Total()
	return figures
}
