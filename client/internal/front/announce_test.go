package front

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/testkit/freeport"
)

func TestAWriteDoesNotWaitForAClusterThatIsDown(t *testing.T) {
	nowhere := freeport.Address(t)
	synctest.Test(t, func(t *testing.T) {
		c, err := client.New(client.Config{App: "shop", Nodes: []string{nowhere}, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		defer c.Close()
		f, err := New(c, Config{Prefixes: []string{"k"}})
		require.NoError(t, err)
		start := time.Now()
		f.announcer.announce(t.Context(), changes{keys: []string{"k"}})
		f.announcer.announce(t.Context(), changes{all: true})
		require.Zero(t, time.Since(start))
		require.EqualValues(t, 2, f.Stats().Unconfirmed)
		require.Equal(t, 2, c.Stats().Unconfirmed, "both are retried")
	})
}
