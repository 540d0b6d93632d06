// Package gossip says which nodes are alive. It carries nothing else.
package gossip

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/hashicorp/memberlist"
)

// Gossip is a node's part in the membership protocol.
type Gossip struct {
	log       *slog.Logger
	transport *memberlist.NetTransport
	address   netip.AddrPort
	keyring   memberlist.Keyring
	members   *members
	list      *memberlist.Memberlist
}

// Listen binds the gossip port, for TCP and UDP. If advertise is not valid,
// peers dial the bound address, or a private address of the host if that is
// unspecified.
func Listen(bind, advertise netip.AddrPort, log *slog.Logger) (*Gossip, error) {
	config := &memberlist.NetTransportConfig{BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: quiet(log)}
	transport, err := memberlist.NewNetTransport(config)
	// A port that is free for TCP may be taken for UDP.
	for try := 0; err != nil && bind.Port() == 0 && try < 10; try++ {
		transport, err = memberlist.NewNetTransport(config)
	}
	if err != nil {
		return nil, err
	}
	g := &Gossip{log: log, transport: transport, address: advertise}
	if !advertise.IsValid() {
		ip, port, err := transport.FinalAdvertiseAddr("", 0)
		if err != nil || ip.IsUnspecified() {
			_ = transport.Shutdown()
			return nil, fmt.Errorf("cannot tell which address peers should dial for %v; set --gossip-advertise", bind)
		}
		g.address = netip.MustParseAddrPort(net.JoinHostPort(ip.String(), strconv.Itoa(port)))
	}
	return g, nil
}

// Address is what peers dial.
func (g *Gossip) Address() netip.AddrPort { return g.address }

// Start begins to gossip as self, and refuses the nodes of other clusters.
func (g *Gossip) Start(cluster string, self Peer) error {
	g.members = newMembers(cluster, self, g.log)
	if len(g.members.meta) > memberlist.MetaMaxSize {
		return fmt.Errorf("the advertised address %q is too long", self.Address)
	}
	config := memberlist.DefaultLANConfig()
	config.Name = self.gossipName()
	config.Transport, config.Keyring = g.transport, &g.keyring
	config.AdvertiseAddr, config.AdvertisePort = g.address.Addr().String(), int(g.address.Port())
	config.Logger = quiet(g.log)
	config.Delegate, config.Events, config.Merge, config.Alive = g.members, g.members, g.members, g.members
	// Finds a crash in about 3 s, not the preset's 6. A false alarm costs one
	// reload of each cached value, and never a stale read.
	config.ProbeInterval = 500 * time.Millisecond
	config.ProbeTimeout = 200 * time.Millisecond
	config.SuspicionMaxTimeoutMult = 2
	config.AwarenessMaxMultiplier = 4
	config.GossipInterval = 100 * time.Millisecond
	config.TCPTimeout = 2 * time.Second
	var err error
	g.list, err = memberlist.Create(config)
	return err
}

// Peers returns the other live nodes, by id.
func (g *Gossip) Peers() map[string]Peer { return g.members.snapshot() }

// Changed signals that Peers may have changed.
func (g *Gossip) Changed() <-chan struct{} { return g.members.changed }

// Leave tells the peers that this node is going, so that they need not find out.
func (g *Gossip) Leave() {
	if err := g.list.Leave(500 * time.Millisecond); err != nil {
		g.log.Debug("gossip: leave", "error", err)
	}
}

// Close stops gossiping and frees the port.
func (g *Gossip) Close() error {
	if g.list == nil {
		return g.transport.Shutdown()
	}
	return g.list.Shutdown()
}
