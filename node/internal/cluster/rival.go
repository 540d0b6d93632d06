package cluster

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/gossip"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// A node retires every other id of its name that it hears of, taking it for a
// lost disk. Two that run at once would retire each other without end, so the
// one that came later exchanges no rosters until the other is gone.

var errRival = status.Error(codes.Unavailable, "another live node has this node's name")

// namesake returns another live node that has this node's name.
func (c *Cluster) namesake() (gossip.Peer, bool) {
	for _, p := range c.config.Gossip.Peers() {
		// A node at this very address can only be a dead one.
		if p.Name == c.config.Name && p.GossipAddress != c.config.Gossip.Address().String() {
			return p, true
		}
	}
	return gossip.Peer{}, false
}

// rival returns the namesake that this node waits for, as it does not serve itself.
func (c *Cluster) rival() (gossip.Peer, bool) {
	if c.State().Serving {
		return gossip.Peer{}, false
	}
	return c.namesake()
}

// yieldsName reports whether a frame shows that a live node has taken this one's
// place while it was away. This node then gives up its admission.
func (c *Cluster) yieldsName(frame []*pb.News) bool {
	if !slices.ContainsFunc(frame, c.listsNamesake) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.metCluster && c.standing.Admitted {
		return false
	}
	c.member.Withdraw()
	c.commit()
	return true
}

func (c *Cluster) listsNamesake(news *pb.News) bool {
	if !news.GetStanding().GetAdmitted() {
		return false
	}
	other, found := c.namesake()
	entry, listed := wire.DecodeRoster(news.GetStanding().GetRoster())[other.ID]
	return found && listed && !entry.Retired
}
