package recipes

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/text/language"

	"github.com/hotkey/hotkey/client"
)

var (
	locales = []language.Tag{language.English, language.German, language.French} // the first is the fallback
	matcher = language.NewMatcher(locales)
)

func titleKey(product int64, locale language.Tag) string {
	return fmt.Sprintf("title:%d:%s", product, locale)
}

func titleKeys(product int64) (keys []string) {
	for _, locale := range locales {
		keys = append(keys, titleKey(product, locale))
	}
	return keys
}

// Title returns a product's title in the language that best fits an Accept-Language header.
func (s *Shop) Title(ctx context.Context, product int64, acceptLanguage string) (string, error) {
	_, best := language.MatchStrings(matcher, acceptLanguage)
	return s.titles.Get(ctx, titleKey(product, locales[best]))
}

func (s *Shop) cacheTitles(c *client.Client) (err error) {
	s.titles, err = client.NewCache(c, client.CacheConfig[string]{
		Prefix: "title:",
		Keep:   client.KeepAll,
		Load: func(ctx context.Context, key string) (title string, err error) {
			var product int64
			var locale string
			if _, err := fmt.Sscanf(key, "title:%d:%s", &product, &locale); err != nil || !slices.Contains(titleKeys(product), key) {
				return "", client.ErrNotFound
			}
			const query = "SELECT title FROM titles WHERE product = $1 AND locale IN ($2, 'en') ORDER BY locale = $2 DESC LIMIT 1"
			err = s.db.QueryRow(ctx, query, product, locale).Scan(&title)
			return title, orNotFound(err)
		},
	})
	return err
}

// SetTitle invalidates every locale, since one with no title of its own shows the English one.
func (s *Shop) SetTitle(ctx context.Context, product int64, locale language.Tag, title string) error {
	return s.client.Update(ctx, func(ctx context.Context, changes *client.Changes) error {
		changes.Add(titleKeys(product)...)
		const query = "INSERT INTO titles VALUES ($1, $2, $3) ON CONFLICT (product, locale) DO UPDATE SET title = $3"
		_, err := s.db.Exec(ctx, query, product, locale.String(), title)
		return err
	})
}
