package main

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/pgtest"
	"github.com/hotkey/hotkey/node/nodetest"
)

func TestShopsOnPostgreSQLSeeWhatPlainSQLWrites(t *testing.T) {
	db := pgtest.Start(t).NewDatabase(t)
	config := config{db: db.URL, ttl: time.Hour, nodes: nodetest.Start(t, 1, nodetest.Rules("shop", standaloneRules...)).Addrs()}
	writer, reader := start(t, config), start(t, config)
	requireWritesShow(t, writer, reader)
	requireARushSellsTheStock(t, writer)

	hotkey := filepath.Join(t.TempDir(), "hotkey")
	output, err := exec.Command("go", "build", "-C", "../..", "-o", hotkey, "./cmd/hotkey").CombinedOutput()
	require.NoError(t, err, "%s", output)
	follower := exec.CommandContext(t.Context(), hotkey, "follow", "--postgres", db.URL, "--app", "shop", "--map", "products=product:{id}", "--nodes", config.nodes[0])
	follower.Stderr = t.Output()
	require.NoError(t, follower.Start())
	t.Cleanup(func() { _ = follower.Wait() })

	// The first may be covered by the follower's start.
	for _, cents := range []string{"499", "299"} {
		db.Exec("UPDATE products SET cents = " + cents + " WHERE id = 42")
		eventually(t, "the new price is served from memory", func() bool {
			hits := reader.products.Stats().Hits
			status, reply := reader.call(0, "GET /products/42", "")
			return status == http.StatusOK && strings.Contains(reply, `"cents":`+cents) && reader.products.Stats().Hits > hits
		})
	}
}
