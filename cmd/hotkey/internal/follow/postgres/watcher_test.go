package postgres

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatTheStreamDoesNotShowIsSwept(t *testing.T) {
	server := startServer(t)
	const update = "UPDATE products SET name = 'kettle';"
	t.Run("in a table", func(t *testing.T) {
		db := server.NewDatabase(t, fences+products+publish+"CREATE TYPE size AS ENUM ('L'); CREATE TABLE others (id int PRIMARY KEY)")
		r := following(t, db, byID)
		// Each is one transaction, so no look can catch it half way.
		for _, sql := range []string{
			"ALTER PUBLICATION hotkey DROP TABLE products;" + update + "ALTER PUBLICATION hotkey ADD TABLE products",
			"ALTER PUBLICATION hotkey SET (publish = 'insert');" + update + "ALTER PUBLICATION hotkey SET (publish = 'insert, update, delete, truncate')",
			"ALTER PUBLICATION hotkey SET TABLE fences, products WHERE (id > 5);" + update + "ALTER PUBLICATION hotkey SET TABLE fences, products",
			"ALTER TABLE products ADD size size DEFAULT 'L'",
			"ALTER TYPE size RENAME VALUE 'L' TO 'XL'",
			"ALTER TABLE products ALTER name TYPE text USING upper(name)",
			"ALTER TABLE products RENAME name TO title",
			"ALTER TABLE products DROP title",
			"ALTER TABLE products RENAME TO old; CREATE TABLE products (id int PRIMARY KEY); ALTER PUBLICATION hotkey ADD TABLE products",
			"DROP PUBLICATION hotkey; INSERT INTO products VALUES (1);" + publish,
		} {
			db.Exec(sql)
			r.await("product:*")
			r.settle()
		}
		require.Equal(t, []string{"product:2"}, r.after("INSERT INTO products VALUES (2)", "INSERT INTO old VALUES (3)"))

		db.Exec("VACUUM ANALYZE products", "CREATE INDEX ON products (id)", "ALTER PUBLICATION hotkey ADD TABLE others", "ALTER TABLE others ADD n int")
		r.catchUp()
		require.Empty(t, r.after(), "these change no mapped row")
	})

	t.Run("in partitions", func(t *testing.T) {
		db := server.NewDatabase(t, fences+partitions+"CREATE PUBLICATION hotkey FOR TABLE fences, products WITH (publish_via_partition_root)")
		r := following(t, db, byID)
		for _, sql := range []string{
			"TRUNCATE us",
			"ALTER TABLE products DETACH PARTITION us",
			"INSERT INTO us VALUES ('us', 1); ALTER TABLE products ATTACH PARTITION us FOR VALUES IN ('us')",
			"DROP TABLE eu0",
		} {
			db.Exec(sql)
			r.await("product:*")
			r.settle()
		}
	})

	t.Run("again when a transaction ends that was open meanwhile", func(t *testing.T) {
		db := server.NewDatabase(t, fences+products+publish)
		r := following(t, db, byID)
		db.Exec("ALTER PUBLICATION hotkey DROP TABLE products")
		r.await("product:*")
		eventually(t, "the sweep to end", func() bool { return r.Stats().Unfollowed == 1 && r.Stats().Invisible == 0 })
		commit := begin(t, db, update)
		db.Exec("ALTER PUBLICATION hotkey ADD TABLE products")
		r.settle()
		commit()
		r.await("product:*")
	})

	t.Run("while a lock is held on the table", func(t *testing.T) {
		db := server.NewDatabase(t, fences+products+publish)
		r := following(t, db, byID)
		defer begin(t, db, "LOCK products")()
		r.catchUp()
		require.EqualValues(t, 1, r.Stats().Gaps)
	})
}

func TestAMapThatCannotBeFollowedIsSweptUntilItIsMended(t *testing.T) {
	db := startServer(t).NewDatabase(t, fences+products+publish+"ALTER TABLE products REPLICA IDENTITY FULL")
	config := configFor(t, db.URL, byID, "products=list:{category}:*")
	config.Timeout = MinTimeout
	r := record(t, db, config).settle()

	db.Exec("ALTER TABLE products REPLICA IDENTITY DEFAULT")
	eventually(t, "one map to be unfollowed", func() bool { return r.Stats().Unfollowed == 1 })
	r.take()
	db.Exec("UPDATE products SET category = 8")
	r.await("product:1")
	r.await("list:*") // for want of the old category

	db.Exec("DROP PUBLICATION hotkey", "DELETE FROM products")
	for range 2 {
		eventually(t, "all maps to be unfollowed", func() bool { return r.Stats().Unfollowed == 3 })
		r.take()
		r.await("product:*")
	}
	db.Exec(publish + "ALTER TABLE products REPLICA IDENTITY FULL")
	require.Subset(t, r.settle().after("INSERT INTO products VALUES (2, 9)"), []string{"product:2", "list:9:*"})
}

// fillWAL writes about so many megabytes that concern no map.
func fillWAL(megabytes int) string {
	return fmt.Sprintf("SELECT pg_logical_emit_message(true, 'filler', repeat('x', %d))", megabytes<<20)
}

const noSlot = "NOT EXISTS (TABLE pg_replication_slots)"

func TestTheSlotMovesOnWhileMappedTablesAreQuiet(t *testing.T) {
	server := startServer(t)
	db, other := server.NewDatabase(t, fences+products+publish), server.NewDatabase(t)
	r := following(t, db, byID)
	other.Exec(fillWAL(4))
	eventually(t, "the slot to let go", func() bool {
		other.Exec("CHECKPOINT") // which says where decoding could start again, as the server does every 15 s
		return db.Is("pg_current_wal_lsn() - restart_lsn < 1e6 FROM pg_replication_slots")
	})
	require.EqualValues(t, 1, r.Stats().Gaps)
}

func TestASlotThatHoldsTooMuchIsGivenUp(t *testing.T) {
	db := startServer(t, "max_wal_size = 4MB", "min_wal_size = 2MB").NewDatabase(t, fences+products+publish)
	r := following(t, db, byID)
	commit := begin(t, db, "UPDATE products SET name = 'kettle'")
	// The first slot is held back by the open transaction, and the second waits for its end.
	for range 2 {
		var slot string
		eventually(t, "a slot", func() bool {
			return db.Pool.QueryRow(t.Context(), "SELECT slot_name FROM pg_replication_slots WHERE restart_lsn IS NOT NULL").Scan(&slot) == nil
		})
		db.Exec(fillWAL(5))
		until(t, db, fmt.Sprintf("NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '%s')", slot))
	}
	require.EqualValues(t, 2, r.Stats().Unfollowed)
	commit()
	r.await("product:*")
}

func TestTheServerDropsTheSlotOfAStuckFollower(t *testing.T) {
	db := startServer(t, "wal_sender_timeout = 0").NewDatabase(t, fences+products+publish)
	config := configFor(t, db.URL, byID)
	config.Timeout = MinTimeout
	r := record(t, db, config).settle()
	func() {
		r.stuck.Lock()
		defer r.stuck.Unlock()
		until(t, db, noSlot)
	}()
	r.await("product:*")
}

func TestTheServerDropsASlotThatIsNeverRead(t *testing.T) {
	db := startServer(t).NewDatabase(t, products)
	config := configFor(t, db.URL)
	config.Timeout = MinTimeout
	create := func(slot string) error {
		conn, err := config.connectForStream(t.Context(), poll)
		require.NoError(t, err)
		t.Cleanup(func() { hangUp(conn) })
		return conn.Exec(t.Context(), "CREATE_REPLICATION_SLOT "+slot+" TEMPORARY LOGICAL pgoutput NOEXPORT_SNAPSHOT").Close()
	}
	require.NoError(t, create("idle"))
	defer begin(t, db, "DELETE FROM products")()
	require.True(t, hasCode(create("waiting"), lockNotAvailable))
	until(t, db, noSlot)
}

func TestBytesThatAreNoUTF8DoNotBreakTheStream(t *testing.T) {
	server := startServer(t)
	db := server.NewDatabase(t, fences+products+publish, "UPDATE pg_database SET encoding = pg_char_to_encoding('SQL_ASCII') WHERE datname = current_database()")
	db.Pool.Reset()
	require.Equal(t, []string{"product:1"}, following(t, db, byID).after(`UPDATE products SET name = E'caf\xe9'`))
}
