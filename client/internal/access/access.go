// Package access lets the SDK's own subpackages reach the parts of a client.Client,
// without those becoming public.
package access

import (
	"io"
	"log/slog"

	"github.com/hotkey/hotkey/client/internal/core"
	"github.com/hotkey/hotkey/internal/clock"
)

// Parts are the insides of one client.
type Parts struct {
	Clock  clock.Clock
	Logger *slog.Logger
	Core   *core.Core
	Reads  *core.Reads
	// Reachable reports whether an invalidation could be confirmed now.
	Reachable func() bool
}

// PartsOf takes a *client.Client. That package sets it, since it imports this one.
var PartsOf func(client io.Closer) Parts
