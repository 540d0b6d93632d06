//go:build !unix

package redistest

// Freeze skips the test, as it needs Unix signals.
func (s *Server) Freeze() { s.t.Skip("freezing a process needs Unix signals") }

// Thaw does nothing.
func (s *Server) Thaw() {}
