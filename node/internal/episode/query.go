package episode

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	defaultPageSize, maxPageSize = 100, 1000
	// MaxPageBytes keeps a page well under gRPC's limit of 4 MiB a message, with its curves spelled out.
	MaxPageBytes = 2 << 20
)

// ID identifies an episode of one app, and sorts by its start. It is the start in
// milliseconds and then the xxhash of the key, both big-endian.
type ID [16]byte

// Latest is above the ID of every episode.
var Latest = ID{1: 1}

// NewID returns the ID of a key's episode.
func NewID(start int64, key string) ID { return makeID(start, xxhash.Sum64String(key)) }

// IDOf returns an episode's ID.
func IDOf(e *pb.StoredEpisode) ID { return makeID(e.GetStart(), xxhash.Sum64(e.GetKey())) }

func makeID(start int64, hash uint64) (id ID) {
	binary.BigEndian.PutUint64(id[:], uint64(max(0, start)))
	binary.BigEndian.PutUint64(id[8:], hash)
	return id
}

// Start returns when the episode started.
func (id ID) Start() time.Time { return time.UnixMilli(int64(binary.BigEndian.Uint64(id[:]))) }

// SameKey reports whether two episodes are, by its hash, of one key.
func (id ID) SameKey(other ID) bool { return [8]byte(id[8:]) == [8]byte(other[8:]) }

// Compare orders IDs from the earliest start to the latest.
func (id ID) Compare(other ID) int { return bytes.Compare(id[:], other[:]) }

// Token returns the page token that asks for the episodes before this one.
func (id ID) Token() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// Query asks for a page of one app's episodes.
type Query struct {
	Key, Contains string // each may be empty
	Since         time.Time
	Before        ID // every episode of the page has a lower ID
	Size          int
}

// ParseQuery converts and checks a request. The query can find more than that asks for.
func ParseQuery(request *pb.ListEpisodesRequest, now time.Time) (q Query, err error) {
	q = Query{Contains: request.GetContains(), Before: Latest, Size: int(min(request.GetPageSize(), maxPageSize))}
	if q.Size == 0 {
		q.Size = defaultPageSize
	}
	if wire.Key(request) != "" {
		if q.Key, err = wire.CheckedKey(request); err != nil {
			return q, err
		}
	}
	if since := request.GetSince(); since != nil {
		// Without the copy that has just ended, an older one would pass for running.
		q.Since, err = slices.MinFunc([]time.Time{since.AsTime(), now.Add(-staleAfter)}, time.Time.Compare), since.CheckValid()
	}
	if until := request.GetUntil(); until != nil {
		q.Before, err = makeID(until.AsTime().UnixMilli(), 0), errors.Join(err, until.CheckValid())
	}
	if token := request.GetPageToken(); token != "" {
		raw, bad := base64.RawURLEncoding.DecodeString(token)
		if bad != nil || len(raw) != len(ID{}) {
			return q, errors.New("page_token is not the next_page_token of an earlier answer")
		}
		q.Before = slices.MinFunc([]ID{q.Before, ID(raw)}, ID.Compare)
	}
	return q, err
}

// MatchesKey reports whether the query asks for a key's episodes.
func (q Query) MatchesKey(key string) bool {
	return (q.Key == "" || q.Key == key) && strings.Contains(key, q.Contains)
}

// Filling gathers a page from episodes that come latest first.
type Filling struct {
	Query
	page  pb.EpisodePage
	bytes int
}

// Offer adds an episode if the query asks for it, and reports whether to offer more.
// It takes one that has not ended however old it is, as another node may know more of it.
func (f *Filling) Offer(e *pb.StoredEpisode) bool {
	if updated, ended := Extent(e); !f.MatchesKey(string(e.GetKey())) || ended && updated.Before(f.Since) {
		return true
	}
	if f.page.More = len(f.page.GetEpisodes()) == f.Size || f.bytes >= MaxPageBytes; !f.page.GetMore() {
		f.page.Episodes, f.bytes = append(f.page.Episodes, e), f.bytes+proto.Size(e)
	}
	return !f.page.GetMore()
}

// Page returns what has been gathered.
func (f *Filling) Page() *pb.EpisodePage { return &f.page }

// Select returns a page of the episodes in a map. It builds only those that it looks at.
func Select[T any](q Query, all map[ID]T, build func(T) *pb.StoredEpisode) *pb.EpisodePage {
	f := &Filling{Query: q}
	for _, id := range slices.Backward(slices.SortedFunc(maps.Keys(all), ID.Compare)) {
		if id.Compare(q.Before) < 0 && !f.Offer(build(all[id])) {
			break
		}
	}
	return f.Page()
}

// MergePages makes one page of several answers to a query. It stops where any of
// them does, since that one's part of the earlier episodes is not known.
func MergePages(q Query, pages ...*pb.EpisodePage) *pb.EpisodePage {
	all := map[ID]*pb.StoredEpisode{}
	var floor ID
	for _, page := range pages {
		var id ID
		for _, e := range page.GetEpisodes() {
			id = IDOf(e)
			all[id] = Merge(all[id], e)
		}
		if page.GetMore() && id.Compare(floor) > 0 {
			floor = id
		}
	}
	maps.DeleteFunc(all, func(id ID, _ *pb.StoredEpisode) bool { return id.Compare(floor) < 0 })
	q.Since = time.Time{} // each has gone by it, and the floor must stay in the page
	merged := Select(q, all, func(e *pb.StoredEpisode) *pb.StoredEpisode { return e })
	merged.More = merged.GetMore() || floor != ID{}
	return merged
}
