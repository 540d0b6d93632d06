package tally

import (
	"cmp"
	"math"

	"github.com/hotkey/hotkey/detector"
)

// Uses is a Tally of all but reads.
type Uses struct{ table[detector.Usage] }

// NewUses returns an empty one.
func NewUses() *Uses { return &Uses{newTable[detector.Usage]()} }

// Add counts a use of the key with that ring.Hash.
func (u *Uses) Add(hash uint64, use detector.Usage) Load {
	s := u.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	sum, load := s.find(u.scramble, hash, use.Key)
	if sum != nil {
		*sum = detector.Usage{
			Writes: plus(sum.Writes, use.Writes), Bytes: sum.Bytes + use.Bytes, Size: cmp.Or(use.Size, sum.Size),
			Local: plus(sum.Local, use.Local), Admitted: plus(sum.Admitted, use.Admitted), Refused: plus(sum.Refused, use.Refused),
		}
	}
	return load
}

// Clamp converts a count or a size for a report.
func Clamp[N int | int64 | uint64](n N) uint32 { return uint32(min(uint64(max(n, 0)), math.MaxUint32)) }
