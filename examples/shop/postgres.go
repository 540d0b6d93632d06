package main

import _ "github.com/jackc/pgx/v5/stdlib"

// postgres keeps the stock apart from the products. A follower invalidates a
// product at any change of its row, and a sale must not do that.
var postgres = dialect{
	driver: "pgx",
	schema: `
		DO $$ BEGIN
			PERFORM pg_advisory_xact_lock(hashtext('shop')); -- shops may start together
			IF to_regclass('products') IS NULL THEN
				CREATE TABLE products (id bigint PRIMARY KEY, name text NOT NULL, cents bigint NOT NULL);
				CREATE TABLE stock (id bigint PRIMARY KEY REFERENCES products ON DELETE CASCADE, items bigint NOT NULL CHECK (items >= 0));
				INSERT INTO products SELECT id, 'Teapot no. ' || id, 1999 FROM generate_series(1, 1000) id;
				INSERT INTO stock SELECT id, 100 FROM products;
				CREATE PUBLICATION hotkey FOR TABLE products;
			END IF;
		END $$`,
	load: `SELECT id, name, cents FROM products WHERE id IN (SELECT json_array_elements_text($1)::bigint)`,
	save: `
		WITH saved AS (INSERT INTO products VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET name = $2, cents = $3 RETURNING id)
		INSERT INTO stock SELECT id, $4::bigint FROM saved WHERE $4 IS NOT NULL ON CONFLICT (id) DO UPDATE SET items = $4`,
	stock: `SELECT coalesce(items, 0) FROM products LEFT JOIN stock USING (id) WHERE id = $1`,
	sell:  `UPDATE stock SET items = items - 1 FROM products WHERE stock.id = $1 AND products.id = $1 AND items > 0 RETURNING cents`,
}
