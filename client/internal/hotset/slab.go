package hotset

import "strings"

// A key that stays hot keeps the memory of its neighbours, so these are small.
const slabKeys, slabText = 16, 256

// slab hands out the memory of new keys, which it allocates for several at a time.
type slab struct {
	keys []Key
	text strings.Builder
}

// newKey returns a key with a copy of the name.
func (s *slab) newKey(name string) *Key {
	if len(name) > slabText { // too much for a neighbour to keep
		return &Key{name: strings.Clone(name)}
	}
	if len(s.keys) == 0 {
		s.keys = make([]Key, slabKeys)
	}
	if s.text.Len()+len(name) > s.text.Cap() {
		s.text.Reset()
		s.text.Grow(slabText)
	}
	s.text.WriteString(name)
	k := &s.keys[0]
	k.name, s.keys = s.text.String()[s.text.Len()-len(name):], s.keys[1:]
	return k
}
