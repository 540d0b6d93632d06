// Package recipes is the code of docs/recipes.md: a small shop on PostgreSQL,
// with the tables of schema.sql.
package recipes

import (
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hotkey/hotkey/client"
)

// Shop is one process's caches, in front of a database that all processes share.
type Shop struct {
	client   *client.Client
	db       *pgxpool.Pool
	products *client.Cache[Product]
	balances *client.Cache[int64]
	lists    *client.Cache[[]int64]
	titles   *client.Cache[string]
}

// NewShop makes the caches. They end with c.
func NewShop(c *client.Client, db *pgxpool.Pool) (*Shop, error) {
	s := &Shop{client: c, db: db}
	return s, errors.Join(s.cacheProducts(c), s.cacheBalances(c), s.cacheLists(c), s.cacheTitles(c))
}
