package redisproxy

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"

	"github.com/cespare/xxhash/v2"
)

// anyPorts bounds the ports that are open without a range. A Cluster has at most 1,000 servers.
const anyPorts = 4096

var errNoPort = errors.New("no port is left")

// listen opens the address that clients are given.
func listen(address string) (net.Listener, error) {
	network, path := splitNetwork(address)
	if info, err := os.Lstat(path); network == "unix" && err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial(network, path); err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) { // left by a process that was killed
			_ = os.Remove(path)
		}
	}
	return net.Listen(network, path)
}

// ports gives out the ports that stand for servers. One stays taken while it is closed.
type ports struct {
	host        netip.Addr // not valid beside a Unix socket
	announce    string     // empty if it cannot be told
	first, last uint16

	mu    sync.Mutex
	taken map[uint16]bool
}

func newPorts(config Config, entry net.Addr) *ports {
	p := &ports{announce: config.Announce, first: config.FirstPort, last: config.LastPort, taken: map[uint16]bool{}}
	if tcp, ok := entry.(*net.TCPAddr); ok {
		p.host = tcp.AddrPort().Addr().Unmap()
		if p.announce == "" && !p.host.IsUnspecified() {
			p.announce = p.host.String()
		}
	}
	return p
}

// take opens a port for a server. Within a range the search begins at a hash of the server's
// address, so that the port most likely means the same server after the proxy has restarted.
func (p *ports) take(server string) (net.Listener, uint16, error) {
	if !p.host.IsValid() {
		return nil, 0, errors.New("a Cluster or Sentinel needs a port for each server, so the proxy must listen on HOST:PORT and not on a Unix socket")
	}
	if p.announce == "" {
		return nil, 0, errors.New("the proxy listens on every address, so --announce must say which one to give the clients of a Cluster or Sentinel")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	size := uint64(p.last-p.first) + 1
	for i, start := uint64(0), xxhash.Sum64String(server)%size; i < size && len(p.taken) < anyPorts; i++ {
		number := p.first + uint16((start+i)%size)
		if p.taken[number] {
			continue
		}
		listener, err := p.open(number)
		if err == nil {
			number = listener.Addr().(*net.TCPAddr).AddrPort().Port()
			if !p.taken[number] {
				p.taken[number] = true
				return listener, number, nil
			}
			listener.Close()
		}
		if p.first == 0 {
			return nil, 0, errors.Join(errNoPort, err)
		}
	}
	if p.first == 0 {
		return nil, 0, fmt.Errorf("%w: the proxy opens at most %d", errNoPort, anyPorts)
	}
	return nil, 0, fmt.Errorf("%w in %d-%d; widen --ports", errNoPort, p.first, p.last)
}

func (p *ports) open(number uint16) (net.Listener, error) {
	return net.Listen("tcp", netip.AddrPortFrom(p.host, number).String())
}

func (p *ports) release(number uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.taken, number)
}
