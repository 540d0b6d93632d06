CREATE TABLE products (id bigint PRIMARY KEY, category bigint NOT NULL, cents bigint NOT NULL, stock bigint NOT NULL CHECK (stock >= 0));
CREATE TABLE accounts (id bigint PRIMARY KEY, cents bigint NOT NULL CHECK (cents >= 0));
CREATE TABLE titles (product bigint, locale text, title text NOT NULL, PRIMARY KEY (product, locale));
CREATE UNLOGGED TABLE cached (key bytea PRIMARY KEY, claim text NOT NULL, value bytea, expires timestamptz NOT NULL);
