package store

import (
	"slices"
	"strings"
)

// HasAny reports whether there is a value for one of the keys, or under one of the prefixes.
func (s *Store[V]) HasAny(keys, prefixes []string) bool {
	has := func(e *entry[V]) bool { return e != nil && e.served.Load() != nil }
	if len(prefixes) > 0 {
		for e := range s.entries.All() {
			if has(e) && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.key, prefix) }) {
				return true
			}
		}
	}
	return slices.ContainsFunc(keys, func(key string) bool { return has(s.entries.Get(key)) })
}
