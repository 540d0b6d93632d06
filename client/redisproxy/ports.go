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

// ports gives out the ports that stand for servers. While one is closed, its UDP twin keeps
// other proxies on this host from taking it, and leading its clients to another Redis.
type ports struct {
	entry       string
	host        netip.Addr // not valid beside a Unix socket
	announce    string     // empty if it cannot be told
	first, last uint16

	mu    sync.Mutex
	twins map[uint16]net.PacketConn
}

func newPorts(config Config, entry net.Addr) *ports {
	p := &ports{entry: entry.String(), announce: config.Announce, first: config.FirstPort, last: config.LastPort, twins: map[uint16]net.PacketConn{}}
	if tcp, ok := entry.(*net.TCPAddr); ok {
		p.host = tcp.AddrPort().Addr().Unmap()
		if p.announce == "" && !p.host.IsUnspecified() {
			p.announce = p.host.String()
		}
	}
	return p
}

// take opens a port for a server. The search begins at a hash of the two addresses, so that
// a proxy that restarts has the same ports: some libraries forget their seed once they know those.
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
	start := xxhash.Sum64String(p.entry+" "+server) % size
	for i := range size {
		number := p.first + uint16((start+i)%size)
		twin, err := net.ListenPacket("udp", p.address(number))
		if err != nil {
			continue
		}
		if listener, err := p.open(number); err == nil {
			p.twins[number] = twin
			return listener, number, nil
		}
		twin.Close()
	}
	return nil, 0, fmt.Errorf("%w in %d-%d; widen --ports", errNoPort, p.first, p.last)
}

func (p *ports) open(number uint16) (net.Listener, error) {
	return net.Listen("tcp", p.address(number))
}

func (p *ports) address(number uint16) string { return netip.AddrPortFrom(p.host, number).String() }

func (p *ports) release(number uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if twin := p.twins[number]; twin != nil {
		twin.Close()
		delete(p.twins, number)
	}
}
