//go:build unix

package redistest

import "syscall"

// Freeze stops the process, as a long stall would. Its connections stay open and
// new ones are accepted, but nothing is answered until Thaw.
func (s *Server) Freeze() {
	s.t.Helper()
	must(s.t, s.process.Signal(syscall.SIGSTOP))
}

// Thaw lets a frozen server go on, with the commands that reached it meanwhile.
func (s *Server) Thaw() {
	s.t.Helper()
	must(s.t, s.process.Signal(syscall.SIGCONT))
}
