package recipes

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/hotkey/hotkey/client"
)

const balanceKeys idKeys = "balance:"

// Buy takes one of a product from the stock, and its price from an account.
func (s *Shop) Buy(ctx context.Context, account, product int64) error {
	return s.client.Update(ctx, func(ctx context.Context, changes *client.Changes) error {
		changes.Add(productKeys.key(product), balanceKeys.key(account))
		return pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
			var price, balance int64
			err := tx.QueryRow(ctx, "UPDATE products SET stock = stock - 1 WHERE id = $1 RETURNING cents", product).Scan(&price)
			if err != nil {
				return err
			}
			return tx.QueryRow(ctx, "UPDATE accounts SET cents = cents - $2 WHERE id = $1 RETURNING cents", account, price).Scan(&balance)
		})
	})
}

// Balance returns what an account has left.
func (s *Shop) Balance(ctx context.Context, account int64) (cents int64, err error) {
	return s.balances.Get(ctx, balanceKeys.key(account))
}

func (s *Shop) cacheBalances(c *client.Client) (err error) {
	s.balances, err = client.NewCache(c, client.CacheConfig[int64]{
		Prefix: string(balanceKeys),
		Keep:   client.KeepAll,
		Load: func(ctx context.Context, key string) (cents int64, err error) {
			account, err := balanceKeys.id(key)
			if err == nil {
				err = s.db.QueryRow(ctx, "SELECT cents FROM accounts WHERE id = $1", account).Scan(&cents)
			}
			return cents, orNotFound(err)
		},
	})
	return err
}
