// Package simulated lets this project's simulation reach a node's hub. The
// simulation lives among the client's internal packages, which cannot import the
// node's. It is of no use to other programs.
package simulated

import (
	"log/slog"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/node/internal/hub"
)

type (
	// Hub is a node without its network, disk and goroutines.
	Hub = hub.Hub
	// Link is one client of a Hub.
	Link = hub.Link
)

// TickEvery is how often to call a hub's Tick.
const TickEvery = hub.TickEvery

// ReadInvalidation is hub.ReadInvalidation.
var ReadInvalidation = hub.ReadInvalidation

// NewHub returns a small hub that goes by a simulated clock.
func NewHub(source clock.Source) *Hub {
	return hub.New(hub.Config{Memory: 1 << 20, MaxHot: 100, Clock: clock.From(source), Log: slog.New(slog.DiscardHandler)})
}
