//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/freeport"
	"github.com/hotkey/hotkey/internal/testkit/pgtest"
)

func TestFollowShowsReadersEveryChange(t *testing.T) {
	for _, withRedis := range []bool{false, true} {
		t.Run(fmt.Sprint("Redis ", withRedis), func(t *testing.T) {
			f := newFollowed(t, 3, withRedis)
			p := f.follow()
			const list7, list8 = "list:7:page:1", "list:8:page:1"
			if withRedis {
				f.buildFilter(p, "product:1", "product:2", list7, list8)
			}
			f.sees("product:1", "teapot", "product:3", noProduct, "product:4", noProduct, list7, "teapot,cup", list8, "")

			f.db.Exec("UPDATE products SET name = 'kettle' WHERE id = 1")
			f.sees("product:1", "kettle", list7, "kettle,cup")
			f.db.Exec("INSERT INTO products VALUES (3, 7, 'spoon')")
			f.sees("product:3", "spoon", list7, "kettle,cup,spoon")
			f.db.Exec("UPDATE products SET id = 4, category = 8 WHERE id = 3")
			f.sees("product:3", noProduct, "product:4", "spoon", list7, "kettle,cup", list8, "spoon")
			f.db.Exec("DELETE FROM products WHERE id = 4")
			f.sees("product:4", noProduct, list8, "")
			if withRedis {
				loads := f.reader.Stats().Loads
				require.Equal(t, noProduct, f.read("product:99"))
				require.Equal(t, loads, f.reader.Stats().Loads, "the filter is still in use")
			}

			// A reader races with the writes, so that any value it may keep by mistake is an old one.
			for n := range 200 {
				f.db.Exec(fmt.Sprintf("UPDATE products SET name = 'no. %d' WHERE id = 1", n))
				f.read("product:1")
			}
			f.sees("product:1", "no. 199", "product:2", "cup", list7, "no. 199,cup")
			f.db.Exec("TRUNCATE products")
			f.sees("product:1", noProduct, "product:2", noProduct, list7, "")

			require.NoError(t, p.Process.Signal(syscall.SIGTERM))
			require.NoError(t, p.Wait())
			f.until("NOT EXISTS (TABLE pg_replication_slots)")
		})
	}
}

func TestFollowSweepsForATransactionOfManyRows(t *testing.T) {
	f := newFollowed(t, 1, true)
	p := f.follow("--postgres-timeout", "1m")
	f.buildFilter(p, "product:1")
	f.sees("product:1", "teapot", "product:150000", noProduct)
	f.db.Exec("UPDATE products SET name = 'kettle'; INSERT INTO products SELECT n, n, 'imported' FROM generate_series(3, 150000) n")
	f.sees("product:1", "kettle", "product:150000", "imported")
	require.Zero(t, p.metric("keys_total"))
	require.EqualValues(t, 1, p.metric("gaps_total"))
}

func TestFollowNeedsNoClusterToStart(t *testing.T) {
	f := newFollowed(t, 1, false)
	f.cluster.Kill(0)
	p := f.launch("--postgres", f.db.URL+"&password=sesame")
	p.awaitMetric("unconfirmed_invalidations", 1)
	p.awaitReady(false)
	status, _ := p.get("/healthz")
	require.Equal(t, http.StatusOK, status)
	f.cluster.Restart(0)
	p.awaitReady(true)
	p.log.await(t, "caches are up to date")
	require.Contains(t, p.log.String(), "other users can see the password")
	require.NotContains(t, p.log.String(), "sesame")
}

func TestFollowSaysWhatIsWrong(t *testing.T) {
	db := pgtest.Start(t).NewDatabase(t, "CREATE TABLE products (id int PRIMARY KEY, category int)")
	nowhere := freeport.Address(t)
	complaint := func(flags ...string) string {
		return fails(t, append([]string{"follow", "--postgres", db.URL, "--nodes", nowhere}, flags...)...)
	}
	manual, err := os.ReadFile("../../docs/follow.md")
	require.NoError(t, err)
	mend := complaint("--map", "products=product:{id}", "--map", "products=list:{category}:*")
	require.Contains(t, string(manual), "```\n"+mend+"```\n")
	require.True(t, db.Is("relreplident = 'd' AND NOT EXISTS (TABLE pg_publication) FROM pg_class WHERE relname = 'products'"), "it changes nothing")

	db.Exec("CREATE PUBLICATION hotkey FOR ALL TABLES")
	require.Contains(t, complaint(), "--map")
	require.Contains(t, complaint("--map", " "), "--map is empty")
	require.Contains(t, complaint("--map", "products=p:{id"), "--map products=p:{id: braces")
	require.Contains(t, complaint("--map", "products=p", "--postgres-timeout", "1s"), "from 3s to 10m")
	require.Contains(t, complaint("--map", "products=p", "--max-wal", "1024"), "at least 16MiB")
	require.Contains(t, complaint("--map", "products=p", "--postgres", "postgres://me@"+nowhere), "connection refused")
	require.Contains(t, complaint("--map", "products=p"), "cannot reach the cluster")
	require.Contains(t, complaint("--map", "products=p", "--app", "shop", "--http", silentAddress(t)), "--http: ")
}
