package recipes

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/testkit/pgtest"
	"github.com/hotkey/hotkey/node/nodetest"
)

const rows = `
INSERT INTO products SELECT id, 7, 100 * id, 2 FROM generate_series(1, 42) id;
INSERT INTO accounts VALUES (1, 5000);
INSERT INTO titles VALUES (42, 'en', 'Kettle'), (42, 'de', 'Kessel')`

// fleet is two processes of the shop, with their database and cluster.
type fleet struct {
	reader, writer *Shop
	db             *pgxpool.Pool
	cluster        *nodetest.Cluster
}

func TestRecipes(t *testing.T) {
	schema, err := os.ReadFile("schema.sql")
	require.NoError(t, err)
	server := pgtest.Start(t)
	for name, test := range map[string]func(*testing.T, fleet){
		"integer ids": integerIDs, "transactions": transactions, "lists": lists, "locales": perRequestArgument,
		"a tier is shared": aTierIsShared, "a tier keeps no old value": aTierKeepsNoOldValue,
		"curl": withCurl, "python": withPython,
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet{db: server.NewDatabase(t, string(schema), rows).Pool, cluster: nodetest.Start(t, 1)}
			f.reader, f.writer = f.newShop(t), f.newShop(t)
			test(t, f)
		})
	}
}

func (f fleet) newShop(t *testing.T) *Shop {
	c, err := client.New(client.Config{App: "shop", Nodes: f.cluster.Addrs()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	shop, err := NewShop(c, f.db)
	require.NoError(t, err)
	require.NoError(t, c.WaitReady(t.Context()))
	return shop
}

func (f fleet) exec(t *testing.T, sql string) {
	t.Helper()
	_, err := f.db.Exec(t.Context(), sql)
	require.NoError(t, err)
}

// held reads until the reader answers from memory alone, so that only an invalidation can change its answer.
func (f fleet) held(t *testing.T, read func()) {
	t.Helper()
	require.Eventually(t, func() bool {
		before := f.reader.client.Stats()
		read()
		after := f.reader.client.Stats()
		return after.Hits > before.Hits && after.Misses == before.Misses
	}, time.Minute, 10*time.Millisecond)
}

// answer is a result or its error, for one comparison.
func answer[V any](value V, err error) any {
	if err != nil {
		return err
	}
	return value
}

func integerIDs(t *testing.T, f fleet) {
	require.Equal(t, Product{ID: 42, Category: 7, Cents: 4200, Stock: 2}, answer(f.reader.Product(t.Context(), 42)))
	for _, key := range []string{"product:43", "product:042", "product:+42", "product:", "product:kettle"} {
		_, err := f.reader.products.Get(t.Context(), key)
		require.ErrorIs(t, err, client.ErrNotFound, key)
	}
}

func transactions(t *testing.T, f fleet) {
	read := func() string {
		return fmt.Sprint(answer(f.reader.Product(t.Context(), 42)), answer(f.reader.Balance(t.Context(), 1)))
	}
	f.held(t, func() { read() })
	require.NoError(t, f.writer.Buy(t.Context(), 1, 42))
	require.Equal(t, "{42 7 4200 1} 800", read())

	var failed *client.WriteError
	require.ErrorAs(t, f.writer.Buy(t.Context(), 1, 42), &failed, "the account has too little")
	require.Equal(t, "{42 7 4200 1} 800", read())
}

func lists(t *testing.T, f fleet) {
	firstOfEachPage := func() (ids []int64) {
		for page := range uint16(4) {
			if products, err := f.reader.Page(t.Context(), 7, page); err == nil && len(products) > 0 {
				ids = append(ids, products[0].ID)
			}
		}
		return ids
	}
	f.held(t, func() { firstOfEachPage() })
	require.Equal(t, []int64{1, 21, 41}, firstOfEachPage())
	require.NoError(t, f.writer.Add(t.Context(), Product{ID: 99, Category: 7, Cents: 1}))
	require.Equal(t, []int64{99, 20, 40}, firstOfEachPage())

	_, err := f.reader.lists.Get(t.Context(), "list:07:0")
	require.ErrorIs(t, err, client.ErrNotFound)
}

func perRequestArgument(t *testing.T, f fleet) {
	read := func() (titles []any) {
		for _, header := range []string{"de-CH, en;q=0.5", "fr", "ja", ";;"} {
			titles = append(titles, answer(f.reader.Title(t.Context(), 42, header)))
		}
		return titles
	}
	f.held(t, func() { read() })
	require.Equal(t, []any{"Kessel", "Kettle", "Kettle", "Kettle"}, read())
	require.NoError(t, f.writer.SetTitle(t.Context(), 42, language.English, "Teapot"))
	require.Equal(t, []any{"Kessel", "Teapot", "Teapot", "Teapot"}, read())
}

func aTierIsShared(t *testing.T, f fleet) {
	const key = "report:\xff"
	// Each process's loader says which it is. No key is hot, so every read goes to the tier.
	var caches []*client.Cache[int]
	for i, shop := range []*Shop{f.reader, f.writer} {
		cache, err := client.NewCache(shop.client, client.CacheConfig[int]{
			Prefix: "report:",
			Load:   func(context.Context, string) (int, error) { return i, nil },
			Tiers:  []client.Tier[int]{TableTier[int]{DB: f.db, Name: "shop", TTL: time.Hour}},
		})
		require.NoError(t, err)
		require.NoError(t, shop.client.Flush(t.Context()))
		caches = append(caches, cache)
	}
	read := func(first int) []any {
		return []any{answer(caches[first].Get(t.Context(), key)), answer(caches[1-first].Get(t.Context(), key))}
	}
	require.Equal(t, []any{0, 0}, read(0))
	tierless := f.newShop(t).client
	require.NoError(t, tierless.Invalidate(t.Context(), key))
	require.Equal(t, []any{1, 1}, read(1))
	require.NoError(t, tierless.InvalidatePrefix(t.Context(), "report:a"))
	require.Equal(t, []any{1, 1}, read(0))
	require.NoError(t, tierless.InvalidatePrefix(t.Context(), "report:"))
	require.Equal(t, []any{0, 0}, read(0))

	f.exec(t, "DROP TABLE cached")
	require.Equal(t, []any{0, 1}, read(0))
}

func aTierKeepsNoOldValue(t *testing.T, f fleet) {
	tier := TableTier[string]{DB: f.db, Name: "shop", TTL: time.Hour}
	fetch := func(loaded client.Result[string], meanwhile func()) string {
		return tier.Fetch(t.Context(), []client.Request{{Key: "k"}}, func(context.Context, []client.Request) []client.Result[string] {
			meanwhile()
			return []client.Result[string]{loaded}
		})[0].Value
	}
	fetch(client.Result[string]{Value: "overtaken"}, func() { require.NoError(t, tier.Delete(t.Context(), []string{"k"})) })
	fetch(client.Result[string]{Value: "failed", Err: client.ErrNotFound}, func() {})
	fetch(client.Result[string]{Value: "expired", Expires: time.Now().Add(-time.Minute)}, func() {})
	require.Equal(t, "kept", fetch(client.Result[string]{Value: "kept"}, func() {}))
	require.Equal(t, "kept", fetch(client.Result[string]{Value: "not asked for"}, func() {}))
}
