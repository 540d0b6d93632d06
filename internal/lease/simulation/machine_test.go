package simulation

import (
	"fmt"
	"slices"

	"github.com/hotkey/hotkey/internal/lease"
)

// expect is the default of --expect for a node that has peers.
const expect = 2

// machine is a node's name and disk. It runs at most one process.
type machine struct {
	*world
	host int
	name string
	disk lease.Standing
	node *node // nil while it is stopped
}

// start boots the node, as soon as the assumption about new nodes allows.
func (m *machine) start() {
	if m.node != nil {
		return
	}
	if !m.disk.Admitted && !m.waiting() && !m.roomForNewcomer() && m.keeps(newcomersMeetTheCluster) {
		m.after(200*ms, m.start)
		return
	}
	if m.disk.ID == "" {
		m.disks++
		m.disk.ID = fmt.Sprint(m.name, m.disks)
	}
	m.node = newNode(m)
}

// crash ends the process. Its clients may be told by the kernel, or by silence.
func (m *machine) crash() {
	if m.node == nil {
		return
	}
	if m.chance(0.5) {
		m.node.closeLinks()
	}
	m.node.dead, m.node = true, nil
	m.disturb()
}

// leave stops the node, which stays in the roster.
func (m *machine) leave() {
	if m.node != nil {
		m.node.closeLinks()
		m.crash()
	}
}

// loseDisk destroys the node and its disk, if the assumption about disks allows.
func (m *machine) loseDisk() bool {
	if !m.passedOn() && m.keeps(lostDisksWerePassedOn) {
		return false
	}
	m.crash()
	m.disk = lease.Standing{}
	return true
}

// waiting reports whether the node has asked to be admitted, and is not yet.
func (m *machine) waiting() bool {
	return m.disk.ID != "" && !m.disk.Admitted && !m.disk.Roster[m.disk.ID].Retired
}

// roomForNewcomer keeps expect waiting nodes from meeting, except to found a cluster.
func (w *world) roomForNewcomer() bool {
	room := expect
	if slices.ContainsFunc(w.machines[:], func(m *machine) bool { return m.disk.Admitted }) {
		room--
	}
	for _, m := range w.machines {
		if m.waiting() {
			room--
		}
	}
	return room > 0
}

// passedOn reports whether the other admitted nodes have stored the nodes that this disk lists.
func (m *machine) passedOn() bool {
	for _, other := range m.machines {
		for id, entry := range m.disk.Roster {
			if other.disk.Admitted && id != m.disk.ID && other.disk.Roster[id].Generation < entry.Generation {
				return false
			}
		}
	}
	return true
}

func (w *world) running() (nodes []*node) {
	for _, m := range w.machines {
		if m.node != nil {
			nodes = append(nodes, m.node)
		}
	}
	return nodes
}

func (w *world) machineOf(nameOrID string) *machine { return w.machines[nameOrID[0]-'a'] }
