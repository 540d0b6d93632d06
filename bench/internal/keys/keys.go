// Package keys makes the seeded key sequences that all sides of a row share.
package keys

import (
	"iter"
	"math/rand/v2"
	"strconv"
)

// Every key is Len bytes: Prefix and a number.
const (
	Len    = 20
	Prefix = "product:"
)

// zipfExponent is as near to the customary 1 as math/rand goes.
const zipfExponent = 1.01

// Append appends the key of a number.
func Append(to []byte, id int) []byte {
	to = append(to, Prefix+"000000000000"...)
	for i := len(to) - 1; id > 0; i, id = i-1, id/10 {
		to[i] = '0' + byte(id%10)
	}
	return to
}

// Name returns the key of a number.
func Name(id int) string { return string(Append(make([]byte, 0, Len), id)) }

// ID returns the number of a key, or -1 if the key is not from this package.
func ID(key string) int {
	if len(key) == Len {
		if id, err := strconv.Atoi(key[len(Prefix):]); err == nil {
			return id
		}
	}
	return -1
}

// Random returns a generator that gives the same numbers for the same seed.
func Random(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// Range yields the numbers from first up to, but not including, end.
func Range(first, end int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for id := first; id < end && yield(id); id++ {
			continue
		}
	}
}

// Uniform yields n numbers below distinct, all equally likely. With the same
// seed, a shorter run is the beginning of a longer one.
func Uniform(seed, distinct, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		random := Random(seed)
		for range n {
			if !yield(random.IntN(distinct)) {
				return
			}
		}
	}
}

// Sequence is keys end to end. Like a key that a program has just built, the
// next one is in the processor's cache and shares no memory with a stored copy.
type Sequence string

// Zipf returns n keys with numbers below distinct, the lowest most often.
func Zipf(distinct, n int) Sequence {
	zipf := rand.NewZipf(Random(1), zipfExponent, 1, uint64(distinct-1))
	packed := make([]byte, 0, n*Len)
	for range n {
		packed = Append(packed, int(zipf.Uint64()))
	}
	return Sequence(packed)
}

// InOrder returns the n keys with numbers from first on.
func InOrder(first, n int) Sequence {
	packed := make([]byte, 0, n*Len)
	for id := range Range(first, first+n) {
		packed = Append(packed, id)
	}
	return Sequence(packed)
}

// All returns the keys.
func (s Sequence) All() []string {
	all := make([]string, s.Len())
	for i := range all {
		all[i] = s.At(i)
	}
	return all
}

// Len returns the number of keys.
func (s Sequence) Len() int { return len(s) / Len }

// At returns one key, without allocating.
func (s Sequence) At(i int) string { return string(s[i*Len : (i+1)*Len]) }
