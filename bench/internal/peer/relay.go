package peer

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/testtool"
)

const relayVariable = "BENCH_BARE_RELAY_TO"

// StartRelay starts this program again, as a relay that only copies bytes.
func StartRelay(r *rig.Rig, to string) (process rig.Process, address string) {
	return startSelf(r, relayVariable, to)
}

func serveRelay(listener net.Listener, to string) {
	// The wrappers hide splice, which costs more than it saves on short messages.
	copyBytes := func(to, from net.Conn) {
		_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
		_ = to.Close()
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		server, err := net.Dial("tcp", to)
		if err != nil {
			log.Fatal(err)
		}
		go copyBytes(client, server)
		go copyBytes(server, client)
	}
}

// StartNutcracker starts twemproxy with its defaults, or skips the row if it is not installed.
func StartNutcracker(r *rig.Rig, to string) (process rig.Process, address string) {
	program, config := testtool.Find(r, "nutcracker"), filepath.Join(r.TempDir(), "nutcracker.yml")
	address = freeport.Address(r)
	require.NoError(r, os.WriteFile(config, fmt.Appendf(nil, "bench:\n  listen: %s\n  redis: true\n  servers:\n    - %s:1\n", address, to), 0o600))
	_, statsPort, _ := net.SplitHostPort(freeport.Address(r))
	process, _ = r.Start(exec.Command(program, "--conf-file", config, "--output", "/dev/stderr", "--stats-addr", "127.0.0.1", "--stats-port", statsPort), "started on pid")
	r.Await("nutcracker to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return process, address
}
