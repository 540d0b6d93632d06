package redisproxy

// Stats describes a proxy since it began.
type Stats struct {
	// Clients are connected now. Connections is how many have come, and Refused how many of
	// those were turned away: over the limit, by TLS, or for an unprotected Redis.
	Clients              int
	Connections, Refused uint64
	// Servers are those that the proxy knows of. The latest dial failed for those that are Down. Those
	// that are Untracked cannot tell of changes now, so nothing of theirs is cached.
	Servers, Down, Untracked int
	// Bypassed is how often a client was given a server's own address, for want of a port.
	Bypassed uint64

	// Commands is all that clients have sent.
	Commands uint64
	// Hits and Misses are the reads of keys under the prefixes that were answered from memory, and by Redis.
	Hits, Misses uint64
	// Unconfirmed is how often a write's reply went back before the cluster had confirmed its invalidation.
	Unconfirmed uint64
	// CachedKeys and CachedBytes are what is in memory now.
	CachedKeys  int
	CachedBytes int64
}

// Stats returns the proxy's figures.
func (p *Proxy) Stats() Stats {
	f := p.front.Stats()
	stats := Stats{
		Clients: int(p.gate.clients.Load()), Connections: p.gate.accepted.Load(), Refused: p.gate.refused.Load(),
		Untracked: f.Untracked, Bypassed: p.bypassed.Load(),
		Commands: f.Commands, Hits: f.Hits, Misses: f.Misses, Unconfirmed: f.Unconfirmed, CachedKeys: f.CachedKeys, CachedBytes: f.CachedBytes,
	}
	for _, s := range p.servers.all() {
		if stats.Servers++; s.status().down {
			stats.Down++
		}
	}
	return stats
}
