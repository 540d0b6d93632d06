package redistier_test

import (
	"database/sql"
	"encoding/json"
	"math/big"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/internal/testkit/redistest"
)

type (
	Order    struct{ ID int }
	Customer struct{ ID int }
	// money has JSON methods of its own.
	money struct{ cents int }
)

func (m money) MarshalJSON() ([]byte, error)     { return json.Marshal(m.cents) }
func (m *money) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &m.cents) }

// stored reports whether a value gets into Redis. Either way, every reader must get it.
func stored[V any](t *testing.T, rdb *redis.Client, value V) bool {
	t.Helper()
	require.NoError(t, rdb.FlushAll(t.Context()).Err())
	tier := newTier[V](t, rdb)
	fetch(t, tier, "k", value)
	second := fetch(t, tier, "k", value)
	if tier.Stats().Hits == 0 {
		require.Equal(t, value, second)
		require.EqualValues(t, 2, tier.Stats().Unencodable)
		require.Zero(t, rdb.DBSize(t.Context()).Val())
	}
	return tier.Stats().Hits == 1
}

func TestAValueThatJSONWouldAlterStaysOut(t *testing.T) {
	t.Parallel()
	type (
		twoIDs struct {
			Order
			Customer
		}
		event struct {
			time.Time
			Name string
		}
		price struct {
			money
			Currency string
		}
	)
	rdb, zero := redistest.Start(t).Client(), (*int)(nil)
	for what, got := range map[string]bool{
		"two embedded IDs":         stored(t, rdb, twoIDs{Order{1}, Customer{2}}),
		"the same, deep in a map":  stored(t, rdb, map[string][]*twoIDs{"a": {{Order{1}, Customer{2}}}}),
		"an embedded time":         stored(t, rdb, event{time.Unix(1, 0).UTC(), "sale"}),
		"promoted JSON methods":    stored(t, rdb, price{money{3}, "EUR"}),
		"an embedded nil time":     stored(t, rdb, struct{ *time.Time }{}),
		"a string that is no UTF8": stored(t, rdb, "caf\xe9"),
		"such a key of a map":      stored(t, rdb, map[string]int{"caf\xe9": 1}),
		"a pointer to nil":         stored(t, rdb, &zero),
	} {
		require.False(t, got, what)
	}
}

func TestUsualValuesAreStored(t *testing.T) {
	t.Parallel()
	type row struct {
		Order
		Created, Never, Offset time.Time
		Deleted                *time.Time
		Price                  money
		Sums                   []*big.Int
		IP                     net.IP
		Addr                   netip.Addr
		Blob                   []byte
		Digest                 [4]byte
		Text                   map[int]string
		Empty, Nil             []int
	}
	now := time.Now()
	require.True(t, stored(t, redistest.Start(t).Client(), row{
		Order: Order{1}, Created: now, Offset: now.In(time.FixedZone("", 3600)), Deleted: &now, Price: money{3},
		Sums: []*big.Int{big.NewInt(0), big.NewInt(-7)}, IP: net.IP{127, 0, 0, 1}, Addr: netip.MustParseAddr("::1"),
		Blob: []byte{0xff}, Digest: [4]byte{1}, Text: map[int]string{1: `\ufffd`, 2: "\ufffd <"}, Empty: []int{},
	}))
}

// second returns what the second reader of a value gets, which must come from Redis.
func second[V any](t *testing.T, rdb *redis.Client, value V) V {
	t.Helper()
	require.True(t, stored(t, rdb, value))
	var none V
	return fetch(t, newTier[V](t, rdb), "k", none)
}

func TestWhatJSONDropsFromOrdinaryRowsIsPutBack(t *testing.T) {
	t.Parallel()
	type row struct {
		Tags, None  []string       `json:",omitempty"`
		Stock       map[string]int `json:",omitempty"`
		Attrs, Null json.RawMessage
		Variants    map[string]row `json:",omitempty"`
		Parts       []*row
	}
	rdb, part := redistest.Start(t).Client(), &row{Tags: []string{}, Attrs: json.RawMessage(`{"as": "jsonb <has> it"}`)}
	want := row{Stock: map[string]int{}, Variants: map[string]row{"a": *part, "b": {}, "c": *part}, Parts: []*row{part, nil, part}}
	require.Equal(t, want, second(t, rdb, want))

	for _, name := range []string{"Europe/Berlin", "Europe/London", "Asia/Kolkata", "Etc/GMT-3"} {
		location, err := time.LoadLocation(name)
		require.NoError(t, err)
		winter := time.Date(2030, 1, 1, 0, 0, 0, 0, location)
		got := second(t, rdb, sql.NullTime{Time: winter, Valid: true}).Time
		require.Equal(t, winter.String(), got.String())
		require.Equal(t, winter.AddDate(0, 6, 0).String(), got.AddDate(0, 6, 0).String())
	}
	fixed := time.Unix(1, 0).In(time.FixedZone("CET", 3600))
	require.Equal(t, fixed, second(t, rdb, fixed))
}

// Running fleets depend on these bytes.
func TestStoredRepairs(t *testing.T) {
	t.Parallel()
	type row struct {
		Nil, Tags []string `json:",omitempty"`
		Raw       json.RawMessage
		At        time.Time
	}
	rdb := redistest.Start(t).Client()
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	fetch(t, newTier[row](t, rdb), "k", row{Tags: []string{}, Raw: json.RawMessage("[ ]"), At: time.Unix(1e9, 0).In(berlin)})
	entry := rdb.Get(t.Context(), "shop:hk:k").Val()
	require.Equal(t, `{"Raw":[],"At":"2001-09-09T03:46:40+02:00"}`+"\n"+`{"1":{},"2":{"b":"WyBd"},"3":{"z":"CEST","l":"Europe/Berlin"}}`, entry[len("1v:12345678:"):])
	require.Zero(t, readsEntry[row](t, rdb, strings.Replace(entry, "Berlin", "Atlantis", 1)), "an unknown location is a miss")
}

// box has JSON methods of its own, so its fields can change unseen by JSON.
type box[T any] struct{ contents T }

func (b box[T]) MarshalJSON() ([]byte, error)     { return json.Marshal(b.contents) }
func (b *box[T]) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &b.contents) }

func TestANewFieldBehindJSONMethodsMakesAMiss(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t).Client()
	{
		type item struct{ Name string }
		type row struct{ box[item] }
		fetch(t, newTier[row](t, rdb), "k", row{box[item]{item{"tea"}}})
	}
	type item struct {
		Name  string
		Stock int `json:",omitempty"`
	}
	type row struct{ box[item] }
	tier, want := newTier[row](t, rdb), row{box[item]{item{"tea", 7}}}
	require.Equal(t, want, fetch(t, tier, "k", want))
	require.Equal(t, want, fetch(t, tier, "k", row{}))
}

func readsEntry[V any](t *testing.T, rdb *redis.Client, entry string) V {
	t.Helper()
	require.NoError(t, rdb.Set(t.Context(), "shop:hk:k", entry, time.Hour).Err())
	var none V
	return fetch(t, newTier[V](t, rdb), "k", none)
}

// These are the bytes that commit a8306ad stores.
func TestEntriesOfTheFirstReleaseAreRead(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t).Client()
	type sold struct {
		At    time.Time
		Price money
	}
	require.Equal(t, product{"tea", 3}, readsEntry[product](t, rdb, `1v:fedb191d:{"name":"tea","Price":3}`))
	require.Equal(t, sold{time.Unix(1, 0).UTC(), money{3}}, readsEntry[sold](t, rdb, `1v:a3019dd3:{"At":"1970-01-01T00:00:01Z","Price":3}`))

	type row struct{ box[product] }
	require.Equal(t, product{"tea", 3}, readsEntry[row](t, rdb, `1v:728c3d03:{"name":"tea","Price":3}`).contents)
	require.Zero(t, readsEntry[row](t, rdb, `1v:728c3d03:{"name":"tea"}`), "the type has gained a field since")
	type event struct {
		time.Time
		Name string
	}
	require.Zero(t, readsEntry[event](t, rdb, `1v:2b809ee8:"1970-01-01T00:00:01Z"`), "the entry lacks the name")
}
