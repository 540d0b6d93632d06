package pgtest

import (
	"os"
	"syscall"
)

// nobody is the user that a server runs as in place of root, which PostgreSQL refuses.
const nobody = 65534

// serverProcess also leaves no server behind a test that panics or times out.
func serverProcess() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}

// handOver gives a file to the server's user.
func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}
