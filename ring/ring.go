// Package ring places keys on nodes: a key hashes to a partition, and a
// consistent-hash ring gives each partition an owner.
package ring

import (
	"fmt"
	"slices"

	"github.com/buraksezer/consistent"
	"github.com/cespare/xxhash/v2"
)

// Partitions is how many parts the key space has. Clients and nodes must agree
// on it and on Hash, so neither can change.
const Partitions = 4093

// With these, no node owns much more than 1.1 times the mean.
const (
	virtualNodes = 150
	maxLoad      = 1.1
)

// Hash is the hash that places a key.
func Hash(key string) uint64 { return xxhash.Sum64String(key) }

// PartitionOf returns the partition of a key's Hash.
func PartitionOf(hash uint64) int { return int(hash % Partitions) }

// Table holds, for each partition, its owner's index in a list of members.
// It is empty when there are no members.
type Table []uint32

// Place builds the table for members, whose names must differ. Who owns what
// depends on the set of names only, not on their order.
func Place(names []string) Table {
	if len(names) == 0 {
		return nil
	}
	members := make([]consistent.Member, len(names))
	for i, name := range names {
		members[i] = member{name, uint32(i)}
	}
	circle := consistent.New(members, consistent.Config{
		Hasher:            hasher{},
		PartitionCount:    Partitions,
		ReplicationFactor: virtualNodes,
		Load:              maxLoad,
	})
	table := make(Table, Partitions)
	for partition := range table {
		table[partition] = circle.GetPartitionOwner(partition).(member).index
	}
	return table
}

// Check reports whether a table from elsewhere fits that many members.
func (t Table) Check(members int) error {
	if members == 0 && len(t) == 0 {
		return nil
	}
	if len(t) != Partitions {
		return fmt.Errorf("the table has %d partitions, not %d", len(t), Partitions)
	}
	if highest := slices.Max(t); uint64(highest) >= uint64(members) {
		return fmt.Errorf("the table names member %d of %d", highest, members)
	}
	return nil
}

// Owner returns the index of the member that owns a key's Hash.
func (t Table) Owner(hash uint64) int { return int(t[PartitionOf(hash)]) }

// Share returns the part of all partitions that a member owns, from 0 to 1.
func (t Table) Share(member int) float64 {
	owned := 0
	for _, owner := range t {
		if int(owner) == member {
			owned++
		}
	}
	return float64(owned) / Partitions
}

type member struct {
	name  string
	index uint32
}

// String ends the name, because the library joins it to a virtual node's
// number: "n1" with 11 must not be "n11" with 1.
func (m member) String() string { return "#" + m.name + "#" }

type hasher struct{}

func (hasher) Sum64(data []byte) uint64 { return xxhash.Sum64(data) }
