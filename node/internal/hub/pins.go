package hub

import (
	"maps"
	"slices"
	"time"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
)

// repin gives the detector this node's pins that are in force. Pins name times
// of day, so they alone go by the wall clock.
func (a *App) repin() []detector.Change {
	now := time.Now()
	a.pinsDue = time.Time{}
	due := func(at time.Time) {
		if a.pinsDue.IsZero() || at.Before(a.pinsDue) {
			a.pinsDue = at
		}
	}
	pinned := map[string]time.Time{}
	for _, pin := range a.pins {
		start, end, ends := pin.GetStart().AsTime(), pin.GetEnd().AsTime(), pin.GetEnd() != nil
		switch key := wire.Key(pin); {
		case a.foreign(key), ends && !now.Before(end):
		case now.Before(start) && !pin.GetImmediate():
			due(start)
		default:
			pinned[key] = start
			if ends {
				due(end)
			}
		}
	}
	changes := a.detector.SetPins(a.now(), slices.Sorted(maps.Keys(pinned)))
	// A key that its reads keep hot after its pin must be adopted if this node is lost.
	a.pushHot(slices.DeleteFunc(slices.Collect(maps.Keys(a.pinned)), func(key string) bool {
		return a.foreign(key) || a.detector.IsPinned(key) || !a.detector.IsHot(key)
	}))
	a.pinned = pinned
	return changes
}
