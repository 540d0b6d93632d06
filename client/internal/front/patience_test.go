package front

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/clock"
)

func TestAReaderWaitsLongerForASharedReadAmongManyConnections(t *testing.T) {
	const ms = time.Millisecond
	// The times count from when the shared read was sent.
	for name, c := range map[string]struct {
		connections             int
		joins, answered, goesOn time.Duration
	}{
		"among few it soon gives up":          {connections: 5, answered: 500 * ms, goesOn: 101 * ms},
		"among many it waits for the reply":   {connections: 5000, answered: 500 * ms, goesOn: 500 * ms},
		"but not for ever":                    {connections: 5000, answered: time.Hour, goesOn: 1100 * ms},
		"a later one gives up with the first": {connections: 5000, joins: 900 * ms, answered: time.Hour, goesOn: 1100 * ms},
		"and after that none waits":           {connections: 5000, joins: 1200 * ms, answered: time.Hour, goesOn: 1200 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				at, server, reply := clock.New(), &Server{}, make(chan struct{})
				defer time.AfterFunc(c.answered, func() { close(reply) }).Stop()
				conn, _ := net.Pipe()
				var reader *session
				for range c.connections {
					reader = server.newSession(conn, false)
				}
				time.Sleep(c.joins)
				reader.lookUp.now = at.Now()
				if reader.await(reply, 0); reader.pause.reason == awaitingRedis {
					reader.pause.wait(at)
				}
				require.Equal(t, c.goesOn, at.Now())
			})
		})
	}
}
