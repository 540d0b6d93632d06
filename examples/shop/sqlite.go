package main

import _ "modernc.org/sqlite"

var sqlite = dialect{
	driver: "sqlite",
	schema: `
		CREATE TABLE IF NOT EXISTS products (
			id    INTEGER PRIMARY KEY,
			name  TEXT    NOT NULL,
			cents INTEGER NOT NULL,
			stock INTEGER NOT NULL CHECK (stock >= 0)
		);
		WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 1000)
		INSERT INTO products SELECT id, 'Teapot no. ' || id, 1999, 100 FROM ids
		WHERE NOT EXISTS (SELECT 1 FROM products)`,
	load: `SELECT id, name, cents FROM products WHERE id IN (SELECT value FROM json_each(?))`,
	save: `
		INSERT INTO products VALUES (?1, ?2, ?3, coalesce(?4, 0))
		ON CONFLICT DO UPDATE SET name = ?2, cents = ?3, stock = coalesce(?4, stock)`,
	stock: `SELECT stock FROM products WHERE id = ?`,
	sell:  `UPDATE products SET stock = stock - 1 WHERE id = ? AND stock > 0 RETURNING cents`,
}
