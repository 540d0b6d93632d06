package store

// Warm returns the job of giving a hot key a value to serve, unless it has one.
func (s *Store[V]) Warm(key string) (job Job[V], needed bool) {
	e := s.entries.Get(key)
	if e == nil {
		return job, false
	}
	return Job[V]{e, e.served.Load()}, e.servable(s.config.Clock.Now()) == nil
}

// Outcome returns the load to wait for in place of a job that Begin has passed over.
// That is one in flight, or a finished one if its value awaits its hold, or else nil.
func (s *Store[V]) Outcome(j Job[V]) *Load[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if load := s.keptLoad(j.entry); load != nil || !s.awaitsHold(j.entry) {
		return load
	}
	finished := &Load[V]{Key: j.entry.key, Done: make(chan struct{}), Result: &Result[V]{}}
	close(finished.Done)
	return finished
}

// AwaitsHold reports whether the grant of a hold is all that a key's readers lack.
func (s *Store[V]) AwaitsHold(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.awaitsHold(s.entries.Get(key))
}
