// Package tags searches eight slots of a hash table at once, as Go's own map does. Probing
// them one by one costs a mispredicted branch at every collision.
package tags

import "math/bits"

// Size is the number of slots in a Group.
const Size = 8

const lows, highs = 0x0101010101010101, 0x8080808080808080

// Group has a byte for each of its slots: 0 while the slot is
// unused, and then a high bit over the lowest seven of its key's hash.
type Group uint64

// Home returns the group in which the search for a hash begins, before it is cut to the table's size.
func Home(hash uint64) int { return int(hash >> 33) }

// Match returns the used slots that may have the key with that hash.
func (g Group) Match(hash uint64) Slots {
	differences := uint64(g) ^ lows*(hash&0x7f|0x80)
	return Slots((differences - lows) &^ differences & highs)
}

// Used returns the slots that have a tag.
func (g Group) Used() Slots { return Slots(g & highs) }

// Unused returns the others.
func (g Group) Unused() Slots { return Slots(^g & highs) }

// With uses an unused slot.
func (g Group) With(slot int, hash uint64) Group { return g | Group(hash&0x7f|0x80)<<(8*slot&63) }

// Without undoes With.
func (g Group) Without(slot int) Group { return g &^ (0xff << (8 * slot & 63)) }

// Full reports whether a search must go on to the next group, if only Add uses slots.
func (g Group) Full() bool { return g>>63 != 0 }

// Add uses the next slot of a group that is not full.
func (g Group) Add(hash uint64) (with Group, slot int) {
	slot = bits.Len64(uint64(g)) / 8
	return g.With(slot, hash), slot
}

// Slots is a set of a group's slots, and 0 when it is empty.
type Slots uint64

// First returns the first slot.
func (s Slots) First() int { return bits.TrailingZeros64(uint64(s)) / 8 }

// Rest returns all but the first.
func (s Slots) Rest() Slots { return s & (s - 1) }
