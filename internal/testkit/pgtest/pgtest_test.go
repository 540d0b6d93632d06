package pgtest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/pgtest"
)

func TestDataOutlastsACrash(t *testing.T) {
	server := pgtest.Start(t, "work_mem = 5MB")
	db := server.NewDatabase(t, "CREATE TABLE t AS SELECT 42 AS n")
	server.Crash()
	require.False(t, db.Is("true"))
	server.Restart()
	require.True(t, db.Is("n = 42 AND current_setting('work_mem') = '5MB' FROM t"))
}
