package recipes

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/hotkey/hotkey/client"
)

const pageSize = 20

// The last colon keeps category 7 apart from category 70.
func listPrefix(category int64) string { return fmt.Sprintf("list:%d:", category) }

func listKey(category int64, page uint16) string { return fmt.Sprint(listPrefix(category), page) }

func (s *Shop) cacheLists(c *client.Client) (err error) {
	s.lists, err = client.NewCache(c, client.CacheConfig[[]int64]{
		Prefix: "list:",
		Keep:   client.KeepAll,
		Clone:  slices.Clone[[]int64],
		Load: func(ctx context.Context, key string) ([]int64, error) {
			var category int64
			var page uint16
			if _, err := fmt.Sscanf(key, "list:%d:%d", &category, &page); err != nil || listKey(category, page) != key {
				return nil, client.ErrNotFound
			}
			const query = "SELECT id FROM products WHERE category = $1 ORDER BY cents, id LIMIT $2 OFFSET $3"
			rows, _ := s.db.Query(ctx, query, category, pageSize, pageSize*int(page)) // CollectRows returns its error
			return pgx.CollectRows(rows, pgx.RowTo[int64])
		},
	})
	return err
}

// Page returns some products of a category, the cheapest first.
func (s *Shop) Page(ctx context.Context, category int64, page uint16) (products []Product, err error) {
	ids, err := s.lists.Get(ctx, listKey(category, page))
	if err != nil {
		return nil, err
	}
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = productKeys.key(id)
	}
	found, err := s.products.GetMany(ctx, keys)
	for _, key := range keys {
		if product, ok := found[key]; ok {
			products = append(products, product)
		}
	}
	return products, err
}

// Add inserts a product, which may move every page of its category.
func (s *Shop) Add(ctx context.Context, p Product) error {
	return s.client.Update(ctx, func(ctx context.Context, changes *client.Changes) error {
		changes.Add(productKeys.key(p.ID))
		changes.AddPrefix(listPrefix(p.Category))
		_, err := s.db.Exec(ctx, "INSERT INTO products VALUES ($1, $2, $3, $4)", p.ID, p.Category, p.Cents, p.Stock)
		return err
	})
}
