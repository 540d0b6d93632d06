package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/node/internal/gossip"
)

const (
	// Seeds are tried even when nobody is missing: nodes that started apart
	// have never heard of each other.
	joinEagerly, joinIdly = 500 * time.Millisecond, 5 * time.Second
	// Gossip has given up on a dead node long before this.
	nameConflictTimeout = 20 * time.Second
	logMissingEvery     = time.Minute
	logWaitEvery        = 10 * time.Second
)

func (c *Cluster) keepJoining(ctx context.Context) {
	logged, unrivalled, whole := time.Time{}, time.Now(), time.Now()
	for {
		err := c.config.Gossip.Join(ctx, append(c.missingAddresses(), c.config.Seeds...))
		c.update(func() { c.triedSeeds = true })
		state, alone := c.State(), len(c.config.Gossip.Peers()) == 0
		if errors.Is(err, gossip.ErrOtherCluster) && alone && !state.Serving {
			c.config.Fail(err)
		}
		if rival, found := c.rival(); !found {
			unrivalled = time.Now()
		} else if time.Since(unrivalled) > nameConflictTimeout {
			c.config.Fail(fmt.Errorf("the name %q is in use by the node at %s; give each node its own --name", rival.Name, rival.Address))
		}
		missing := names(state.Missing)
		if !state.Serving && (alone || len(missing) > 0) && time.Since(logged) > logWaitEvery {
			logged = time.Now()
			c.log.Info("waiting to be admitted: by two serving nodes, by all other nodes of the roster, or by as many new nodes as --expect says; use --expect 1 to run alone",
				"expect", c.expect, "join", c.config.Seeds, "missing", missing, "error", err)
		}
		if len(missing) == 0 || !state.Serving {
			whole = time.Now()
		} else if time.Since(whole) > logWaitEvery && time.Since(logged) > logMissingEvery {
			logged = time.Now()
			c.log.Warn("nodes of the roster are missing; restart them, or run `hotkey forget NAME` if they are gone for good: SIGTERM alone does not remove a node",
				"missing", missing, "effect", state.MissingEffect())
		}
		pause := joinIdly
		if alone || !state.Serving || len(missing) > 0 {
			pause = joinEagerly
		}
		if !c.sleepInView(ctx, state, clock.Between(pause/2, pause*3/2)) {
			return
		}
	}
}

// sleepInView sleeps, but not for long once the state has changed.
func (c *Cluster) sleepInView(ctx context.Context, state *State, d time.Duration) bool {
	for ; d > 0 && c.State() == state; d -= joinEagerly {
		if !clock.Sleep(ctx, min(d, joinEagerly)) {
			return false
		}
	}
	return clock.Sleep(ctx, joinEagerly/5)
}

// missingAddresses returns where the nodes that are not alive last gossiped.
// Retired ones count while a node with no seeds waits to be admitted: they may
// be all that it knows.
func (c *Cluster) missingAddresses() (addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stranded := !c.standing.Admitted && len(c.config.Seeds) == 0
	for id, node := range c.standing.Roster {
		if id != c.id && c.peers[id] == nil && (!node.Retired || stranded) {
			addresses = append(addresses, node.GossipAddress)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}
