package directory

import "github.com/hotkey/hotkey/ring"

// Partitions is a set of them, small enough to stay in the CPU's nearest cache. The zero value is empty.
type Partitions [(ring.Partitions + 63) / 64]uint64

// Add adds a partition.
func (p *Partitions) Add(partition int) { p[partition/64] |= 1 << (partition % 64) }

// Has reports whether the set has the partition of a key's hash.
func (p *Partitions) Has(hash uint64) bool {
	partition := uint(ring.PartitionOf(hash))
	return p[partition/64]>>(partition%64)&1 != 0
}
