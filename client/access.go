package client

import (
	"io"

	"github.com/hotkey/hotkey/client/internal/access"
)

func init() {
	access.PartsOf = func(client io.Closer) access.Parts {
		c := client.(*Client)
		return access.Parts{
			Clock: c.clock, Logger: c.logger, Core: c.core, Reads: c.reads,
			Reachable: func() bool { return c.fleet == nil || c.fleet.Reachable() },
		}
	}
}
