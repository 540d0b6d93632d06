package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/pgtest"
)

func problemsOf(t *testing.T, config Config) (problems Problems) {
	t.Helper()
	_, err := Open(t.Context(), config)
	require.ErrorAs(t, err, &problems)
	return problems
}

func TestThePrintedSQLMendsEachProblemAndBreaksNoWrite(t *testing.T) {
	server := startServer(t)
	const byCategory = "products=list:{category}:*"
	for name, c := range map[string]struct{ schema, mapped, says string }{
		"no publication":       {products, byID, "CREATE PUBLICATION hotkey FOR TABLE public.products;"},
		"not published":        {products + "CREATE PUBLICATION hotkey", byID, "ADD TABLE ONLY public.products;"},
		"no deletes":           {products + "CREATE PUBLICATION hotkey FOR ALL TABLES WITH (publish = 'insert, update')", byID, "leaves out delete, truncate"},
		"a row filter":         {products + "CREATE PUBLICATION hotkey FOR TABLE products WHERE (id > 5)", byID, "row filter"},
		"a column list":        {products + "CREATE PUBLICATION hotkey FOR TABLE products (id)", byCategory, "column list"},
		"a list and identity":  {products + "CREATE PUBLICATION hotkey FOR TABLE products (id, category)", byCategory, "column list"},
		"no old value":         {products + publish, byCategory, "lacks category"},
		"no key":               {"CREATE TABLE products AS SELECT 1 AS id", "products=home", "no replica identity"},
		"a deferrable key":     {"CREATE TABLE products (id int PRIMARY KEY DEFERRABLE)", byID, "no replica identity"},
		"an included column":   {"CREATE TABLE products (id int, category int, PRIMARY KEY (id) INCLUDE (category));" + publish, byCategory, "lacks category"},
		"no identity":          {products + "ALTER TABLE products REPLICA IDENTITY NOTHING", byID, "no replica identity"},
		"unlogged":             {products + "ALTER TABLE products SET UNLOGGED", byID, "SET LOGGED"},
		"a child":              {products + publish + "CREATE TABLE books () INHERITS (products)", byID, "lacks public.books"},
		"only a partition":     {partitions + "CREATE PUBLICATION hotkey FOR TABLE us", byID, "lacks public.products"},
		"a partition's key":    {partitions + "ALTER TABLE eu0 REPLICA IDENTITY NOTHING", byID, "ALTER TABLE public.eu0 REPLICA IDENTITY FULL;"},
		"a filter on the root": {partitions + "CREATE PUBLICATION hotkey FOR TABLE products WHERE (id > 5) WITH (publish_via_partition_root)", "eu=eu:{id}", "row filter"},
		"odd names":            {products + `CREATE TABLE "a; b""` + "\n" + `c" (id int)`, `"a; b""` + "\n" + `c"=k:{id}`, `public."a; b""`},
	} {
		t.Run(name, func(t *testing.T) {
			db := server.NewDatabase(t, fences+c.schema)
			config := configFor(t, db.URL, c.mapped)
			problems := problemsOf(t, config)
			require.ErrorContains(t, problems, c.says)
			for _, p := range problems {
				db.Exec(p.SQL, "UPDATE products SET id = id")
			}
			_, err := Open(t.Context(), config)
			require.NoError(t, err)
		})
	}

	t.Run("a publication of any name", func(t *testing.T) {
		for _, name := range []string{`It's "ours", too`, "user"} {
			db := server.NewDatabase(t, fences+products)
			config := configFor(t, db.URL, byID, "fences=fence:{id}")
			config.Publication = name
			_, script, _ := strings.Cut(problemsOf(t, config).Error(), "\n")
			db.Exec(script)
			require.Equal(t, []string{"product:1"}, record(t, db, config).settle().after("DELETE FROM products"))
		}
	})

	t.Run("beside another's column list", func(t *testing.T) {
		db := server.NewDatabase(t, products+"CREATE PUBLICATION reports FOR TABLE products (id, name)")
		problems := problemsOf(t, configFor(t, db.URL, byCategory))
		for _, p := range problems {
			db.Exec(p.SQL, "UPDATE products SET id = id")
		}
		require.ErrorContains(t, problems, "column list in the publication reports")
	})

	t.Run("what no SQL mends", func(t *testing.T) {
		db := server.NewDatabase(t, fences+products+publish+`CREATE VIEW cheap AS TABLE products; ALTER TABLE products ADD "Next" int GENERATED ALWAYS AS (id + 1) STORED`)
		for text, says := range map[string]string{
			"prodcts=p":           "There is no table prodcts on the search path",
			"shop.products=p":     "in the schema shop",
			"cheap=p":             "public.cheap is not a table",
			"products=p:{Next}":   `has no column next. It has id, category, name, "Next".`,
			`products=p:{"Next"}`: "is generated",
		} {
			problems := problemsOf(t, configFor(t, db.URL, text))
			require.Len(t, problems, 1, text)
			require.ErrorContains(t, problems, says)
			require.Empty(t, problems[0].SQL)
		}
	})
}

func TestTheServerAndTheRoleAreMended(t *testing.T) {
	server := pgtest.Start(t, "wal_level = minimal", "max_wal_senders = 0", "max_replication_slots = 0")
	db := server.NewDatabase(t, fences+"CREATE SCHEMA private; CREATE TABLE private.t (id int PRIMARY KEY); CREATE PUBLICATION hotkey FOR ALL TABLES",
		"CREATE ROLE follower LOGIN PASSWORD 'sesame'")
	passfile := filepath.Join(t.TempDir(), "pgpass")
	require.NoError(t, os.WriteFile(passfile, []byte("*:*:*:follower:sesame\n"), 0o600))
	t.Setenv("PGPASSFILE", passfile)
	config := configFor(t, fmt.Sprintf("postgres://follower@%s/%s", server.Addr(), db.Name), "private.t=t:{id}")

	problems := problemsOf(t, config)
	require.Len(t, problems, 3)
	for _, p := range problems {
		require.Contains(t, p.What, "Restart")
		db.Exec(p.SQL)
	}
	server.Stop()
	server.Restart()
	problems = problemsOf(t, config)
	require.ErrorContains(t, problems, "ALTER ROLE follower REPLICATION;")
	db.Exec(problems[0].SQL)
	// The role needs no right to the table, or to its schema.
	require.Equal(t, []string{"t:1"}, record(t, db, config).settle().after("INSERT INTO private.t VALUES (1)"))

	_, err := Open(t.Context(), configFor(t, fmt.Sprintf("postgres://follower:not-sesame@%s/%s", server.Addr(), db.Name), byID))
	require.ErrorContains(t, err, "password authentication failed")
	require.NotContains(t, err.Error(), "sesame")
}
