package recipes

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/hotkey/hotkey/client"
)

// Product is a row of the table products.
type Product struct{ ID, Category, Cents, Stock int64 }

// idKeys turns ids into the keys under a prefix, and back.
type idKeys string

const productKeys idKeys = "product:"

func (prefix idKeys) key(id int64) string { return string(prefix) + strconv.FormatInt(id, 10) }

func (prefix idKeys) id(key string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(key, string(prefix)), 10, 64)
	if err != nil || prefix.key(id) != key {
		return 0, client.ErrNotFound
	}
	return id, nil
}

func (s *Shop) cacheProducts(c *client.Client) (err error) {
	s.products, err = client.NewCache(c, client.CacheConfig[Product]{
		Prefix: string(productKeys),
		Keep:   client.KeepAll,
		Load: func(ctx context.Context, key string) (p Product, err error) {
			if p.ID, err = productKeys.id(key); err != nil {
				return p, err
			}
			row := s.db.QueryRow(ctx, "SELECT category, cents, stock FROM products WHERE id = $1", p.ID)
			err = row.Scan(&p.Category, &p.Cents, &p.Stock)
			return p, orNotFound(err)
		},
	})
	return err
}

// Product returns client.ErrNotFound for an id that no product has.
func (s *Shop) Product(ctx context.Context, id int64) (Product, error) {
	return s.products.Get(ctx, productKeys.key(id))
}

func orNotFound(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return client.ErrNotFound
	}
	return err
}
