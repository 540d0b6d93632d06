package apps

import (
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/wire"
)

// HasPrivate reports whether some client must delete from a tier of its own.
func (p Plan) HasPrivate() bool { return len(p.private) > 0 }

// ForRepeat leaves out the clients that would repeat the write, for one that is
// a repeat already. Two such clients would otherwise pass it back and forth.
func (p Plan) ForRepeat() Plan {
	p.shared = slices.DeleteFunc(p.shared, func(j job) bool { return strings.HasPrefix(j.tier.store, wire.RepeatStore) })
	return p
}
