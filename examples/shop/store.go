package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/hotkey/hotkey/client"
)

const productPrefix = "product:"

var errSoldOut = errors.New("sold out")

// product is what may be cached. Stock is not in it: it changes with every sale,
// and only the database can say who gets the last one.
type product struct {
	ID    int64  `json:"id"`
	Name  string `json:"name"`
	Cents int64  `json:"cents"`
}

func productKey(id int64) string { return productPrefix + strconv.FormatInt(id, 10) }

// dialect is a database's driver, and the SQL that is its own.
type dialect struct{ driver, schema, load, save, stock, sell string }

type store struct {
	db  *sql.DB
	sql dialect
}

func isPostgres(db string) bool {
	return strings.HasPrefix(db, "postgres://") || strings.HasPrefix(db, "postgresql://")
}

// openStore takes a PostgreSQL URL, or the path of an SQLite file.
func openStore(ctx context.Context, source string) (store, error) {
	dialect := postgres
	if !isPostgres(source) {
		dialect, source = sqlite, "file:"+url.PathEscape(source)+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)"
	}
	db, err := sql.Open(dialect.driver, source)
	if err != nil {
		return store{}, err
	}
	db.SetMaxOpenConns(8)
	if _, err := db.ExecContext(ctx, dialect.schema); err != nil {
		return store{}, errors.Join(err, db.Close())
	}
	return store{db, dialect}, nil
}

// load is the cache's loader: one query for any number of keys.
func (s store) load(ctx context.Context, keys []string) (map[string]product, error) {
	var ids []string
	for _, key := range keys {
		ids = append(ids, strings.TrimPrefix(key, productPrefix))
	}
	list, err := json.Marshal(ids)
	if err != nil {
		return nil, err
	}
	rows, err := s.db.QueryContext(ctx, s.sql.load, string(list))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	products := map[string]product{}
	for rows.Next() {
		var p product
		if err := rows.Scan(&p.ID, &p.Name, &p.Cents); err != nil {
			return nil, err
		}
		products[productKey(p.ID)] = p
	}
	return products, rows.Err()
}

// keys is the Bloom filter's source.
func (s store) keys(ctx context.Context, add func(key string)) error {
	rows, err := s.db.QueryContext(ctx, `SELECT id FROM products`)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id int64
		if err := rows.Scan(&id); err != nil {
			return err
		}
		add(productKey(id))
	}
	return rows.Err()
}

// save adds or changes a product. A nil stock leaves the stock as it is.
func (s store) save(ctx context.Context, p product, stock *uint32) error {
	_, err := s.db.ExecContext(ctx, s.sql.save, p.ID, p.Name, p.Cents, stock)
	return err
}

func (s store) stock(ctx context.Context, id int64) (stock int64, err error) {
	err = s.db.QueryRowContext(ctx, s.sql.stock, id).Scan(&stock)
	if errors.Is(err, sql.ErrNoRows) {
		err = client.ErrNotFound
	}
	return stock, err
}

// sell takes one from the stock, and returns the price from the same statement: what
// is charged never comes from a cache.
func (s store) sell(ctx context.Context, id int64) (cents int64, err error) {
	err = s.db.QueryRowContext(ctx, s.sql.sell, id).Scan(&cents)
	if errors.Is(err, sql.ErrNoRows) {
		err = errSoldOut
	}
	return cents, err
}
