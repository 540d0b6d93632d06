package cluster

import (
	"fmt"
	"time"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// checkDiskEvery is how soon a node finds out that its disk is full, or has room again.
const checkDiskEvery = 5 * time.Second

// save stores all that the node must remember. A node that cannot goes on
// detecting, but neither votes nor admits other nodes.
func (c *Cluster) save() error {
	state := &pb.StoredState{
		Cluster: c.Name(), Id: c.id, Clustered: c.clustered,
		Admitted: c.standing.Admitted, Roster: wire.EncodeEntries(c.standing.Roster.Entries()),
	}
	c.replica.Fill(state)
	c.noteDisk(c.config.Store.Save(state))
	return c.diskErr
}

// checkDisk finds a full disk before a change needs it, and catches up once there is room.
func (c *Cluster) checkDisk() {
	if c.diskErr != nil {
		_ = c.save() // it notes the outcome
	} else {
		c.noteDisk(c.config.Store.Probe())
	}
}

func (c *Cluster) noteDisk(err error) {
	switch {
	case err != nil && c.diskErr == nil:
		c.log.Error("cannot write to the data directory; this node goes on detecting, but cannot confirm changes of rules and pins, or admit nodes", "error", err)
	case err == nil && c.diskErr != nil:
		c.log.Info("can write to the data directory again")
	}
	if c.diskErr = nil; err != nil {
		c.diskErr = fmt.Errorf("cannot write to the data directory: %w", err)
	}
}
