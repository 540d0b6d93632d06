//go:build linux

package faults

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var lastSubnet atomic.Int32

// network is one scenario's bridge, in the suite's namespace. The suite is at
// .1 on it, where no fault reaches.
type network struct {
	t      *testing.T
	subnet int32
	hosts  []*host
}

// host is a network namespace. It has no name and lives only as long as its
// processes, so not even a suite that is killed leaves one behind.
type host struct {
	t   *testing.T
	ip  string
	pid string // of a process that holds it open
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, subnet: lastSubnet.Add(1)}
	require.Less(t, n.subnet, int32(256), "out of subnets; lower -count")
	feed(t, exec.Command("ip", "-batch", "-"), `
		link add name br%[1]d address 02:00:00:00:%02[1]x:01 type bridge
		address add 10.%[1]d.0.1/24 dev br%[1]d
		link set br%[1]d up`, n.subnet)
	return n
}

func (n *network) addHost() *host {
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	start(n.t, holder)
	number := len(n.hosts) + 2
	h := &host{t: n.t, ip: fmt.Sprintf("10.%d.0.%d", n.subnet, number), pid: strconv.Itoa(holder.Process.Pid)}
	n.hosts = append(n.hosts, h)
	feed(n.t, exec.Command("ip", "-batch", "-"), `
		link add name port%[1]d-%[2]d type veth peer name eth0 netns %[3]s
		link set port%[1]d-%[2]d master br%[1]d up`, n.subnet, number, h.pid)
	// With one segment to a packet, loss strikes as it would on a wire.
	feed(n.t, h.command("ip", "-batch", "-"), `
		address add %s/24 dev eth0
		link set eth0 gso_max_segs 1 up
		link set lo up`, h.ip)
	h.nft("add table ip faults; add chain ip faults input { type filter hook input priority 0; }")
	return h
}

// split silently cuts some hosts off from all the others.
func (n *network) split(side ...*host) {
	for _, other := range n.hosts {
		if !slices.Contains(side, other) {
			other.ignore(side...)
			for _, h := range side {
				h.ignore(other)
			}
		}
	}
}

// lose drops that share of the packets between any two hosts, in each direction.
func (n *network) lose(percent int) {
	for _, h := range n.hosts {
		h.nft("add rule ip faults input ip saddr != 10.%d.0.1 numgen random mod 100 < %d drop", n.subnet, percent)
	}
}

func (n *network) heal() {
	for _, h := range n.hosts {
		h.nft("flush chain ip faults input")
	}
}

// ignore drops packets as they arrive, so that their senders get no error.
func (h *host) ignore(senders ...*host) {
	for _, sender := range senders {
		h.nft("add rule ip faults input ip saddr %s drop", sender.ip)
	}
}

func (h *host) nft(format string, args ...any) {
	feed(h.t, h.command("nft", "-f", "-"), format, args...)
}

// command runs a program on the host. nsenter becomes that program, so signals reach it.
func (h *host) command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net", "--target", h.pid, "--"}, args...)...)
}

// feed runs a command with a script as its input.
func feed(t *testing.T, cmd *exec.Cmd, format string, args ...any) {
	t.Helper()
	script := fmt.Sprintf(format+"\n", args...)
	cmd.Stdin = strings.NewReader(script)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%v: %s%s", cmd, script, output)
}
