package postgres

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// large is too large, and too random, to stay in its row.
const large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"

const partitions = `
	CREATE TABLE products (id int, region text, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
	CREATE TABLE eu PARTITION OF products FOR VALUES IN ('eu') PARTITION BY HASH (id);
	CREATE TABLE eu0 PARTITION OF eu FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE TABLE us (region text NOT NULL, id int NOT NULL);
	ALTER TABLE products ATTACH PARTITION us FOR VALUES IN ('us');`

func TestTheKeysOfEachChange(t *testing.T) {
	server := startServer(t, "timezone = 'Asia/Tokyo'", "datestyle = 'German'", "bytea_output = escape", "intervalstyle = iso_8601", "extra_float_digits = -10",
		"max_prepared_transactions = 1")
	type step struct{ sql, names string } // with | between
	moves := []step{
		{"INSERT INTO products VALUES (1, 'eu')", "p:eu:1|eu:1"},
		{"UPDATE products SET region = 'us'", "p:eu:1|p:us:1|eu:1"},
	}
	for name, c := range map[string]struct {
		schema string
		maps   []string
		steps  []step
	}{
		"a primary key": {products + "CREATE TABLE others (id int PRIMARY KEY); CREATE PUBLICATION hotkey FOR ALL TABLES", []string{byID, "products=home"}, []step{
			{"INSERT INTO products VALUES (2), (3)", "product:2|product:3|home"},
			{"UPDATE products SET name = 'kettle' WHERE id = 2", "product:2|home"},
			{"UPDATE products SET id = 4 WHERE id = 3", "product:3|product:4|home"},
			{"DELETE FROM products WHERE id = 4", "product:4|home"},
			{"BEGIN; DELETE FROM products; ROLLBACK", ""},
			{"BEGIN; SAVEPOINT s; DELETE FROM products; ROLLBACK TO s; INSERT INTO products VALUES (5); COMMIT", "product:5|home"},
			{"BEGIN; INSERT INTO products VALUES (6); PREPARE TRANSACTION 'p'", ""},
			{"COMMIT PREPARED 'p'", "product:6|home"},
			{"INSERT INTO others VALUES (1)", ""},
			{"TRUNCATE others", ""},
			{"TRUNCATE products", "product:*|home"},
		}},
		"other columns, and NULL": {products + "ALTER TABLE products REPLICA IDENTITY FULL;" + publish,
			[]string{"products=list:{category|none}:*", "products=named:{name}"}, []step{
				{"UPDATE products SET category = 8", "list:7:*|list:8:*|named:teapot"},
				{"UPDATE products SET category = NULL, name = NULL", "list:8:*|list:none:*|named:teapot"},
				{"DELETE FROM products", "list:none:*"},
			}},
		"an index as identity": {products + `
			ALTER TABLE products ALTER category SET NOT NULL; CREATE UNIQUE INDEX i ON products (category, id);
			ALTER TABLE products REPLICA IDENTITY USING INDEX i;` + publish, []string{"products=p:{category}:{id}"}, []step{
			{"UPDATE products SET name = ''", "p:7:1"},
			{"UPDATE products SET category = 8", "p:7:1|p:8:1"},
		}},
		"a column list": {products + "CREATE PUBLICATION hotkey FOR TABLE fences, products (id)", []string{byID}, []step{
			{"UPDATE products SET name = 'not in the list'", "product:1"},
		}},
		"large values that stay": {`
			CREATE TABLE products (slug text PRIMARY KEY, n int, body text) WITH (toast_tuple_target = 128);
			ALTER TABLE products ALTER slug SET STORAGE EXTERNAL, ALTER body SET STORAGE PLAIN;
			INSERT INTO products VALUES (repeat('s', 300), 0, repeat('b', 3000));
			CREATE TABLE pages (id int PRIMARY KEY, body text); INSERT INTO pages VALUES (1, ` + large + `);
			CREATE PUBLICATION hotkey FOR ALL TABLES`, []string{"products=p:{slug}", "pages=page:{id}"}, []step{
			{"UPDATE products SET n = 1", "p:" + strings.Repeat("s", 300)},
			{"UPDATE pages SET id = 2", "page:1|page:2"},
		}},
		"schemas and capitals": {products + `
			CREATE SCHEMA "My Shop"; CREATE TABLE "My Shop"."Products" ("Id" int, "a""b" text, PRIMARY KEY ("Id", "a""b"));
			CREATE TABLE "My Shop".products (id int PRIMARY KEY);
			CREATE PUBLICATION hotkey FOR TABLE fences, products, TABLES IN SCHEMA "My Shop"`, []string{`"My Shop"."Products"=P:{"Id"}:{"a""b"}`, "PRODUCTS=p:{ID}"}, []step{
			{`INSERT INTO "My Shop"."Products" VALUES (1, 'é ''x')`, "P:1:é 'x"},
			{`INSERT INTO "My Shop".products VALUES (2)`, ""},
			{`INSERT INTO products VALUES (3)`, "p:3"},
		}},
		"partitions": {partitions + publish, []string{"products=p:{region}:{id}", "eu=eu:{id}"}, moves},
		"partitions under their root's name": {partitions + "CREATE PUBLICATION hotkey FOR TABLE fences, products WITH (publish_via_partition_root)",
			[]string{"products=p:{region}:{id}", "eu=eu:{id}"}, moves},
		"inheritance": {products + "CREATE TABLE books (pages int, PRIMARY KEY (id)) INHERITS (products);" + publish, []string{byID}, []step{
			{"INSERT INTO books VALUES (2)", "product:2"},
		}},
		"types": {`
			CREATE DOMAIN flag AS bool; CREATE TYPE size AS ENUM ('XL');
			CREATE TABLE products (a bool, b flag, c char(5), d uuid, e numeric(6,2), f float8, g date, h timestamptz, i bytea, j interval, k size, l bigint, m timestamp);
			ALTER TABLE products REPLICA IDENTITY FULL;` + publish, []string{"products=t:{a},{b},{c},{d},{e},{f},{g},{h},{i},{j},{k},{l},{m}"}, []step{{
			`INSERT INTO products VALUES ('yes', 'no', 'ab', 'A0EEBC999C0B4EF8BB6D6BB9BD380A11', 1.5, 0.123456789, '2026-03-01', '2026-03-01 09:30+09', 'hi', '1 day 2h', 'XL', -042, '2026-03-01 09:30:00.50')`,
			`t:true,false,ab,a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,1.50,0.123456789,2026-03-01,2026-03-01 00:30:00+00,\x6869,1 day 02:00:00,XL,-42,2026-03-01 09:30:00.5`,
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := following(t, server.NewDatabase(t, fences+c.schema), c.maps...)
			for _, step := range c.steps {
				// TRUNCATE shows in the catalog too, and may come twice.
				found, want := r.after(step.sql), strings.FieldsFunc(step.names, func(r rune) bool { return r == '|' })
				require.Subset(t, found, want, step.sql)
				require.Subset(t, want, found, step.sql)
			}
		})
	}
}
