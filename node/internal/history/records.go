package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"time"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// An episode is lasting if it has not ended, or took longer than this. An index of
// those spares a query for recent times a look at all that started earlier.
const lastingAfter = time.Hour

var (
	episodesBucket, lastingBucket = []byte("episodes"), []byte("lasting")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func encode(e *pb.StoredEpisode) ([]byte, error) {
	body, err := proto.Marshal(e)
	return binary.BigEndian.AppendUint32(body, crc32.Checksum(body, castagnoli)), err
}

// decode returns nil for a record that is absent or damaged.
func decode(record []byte) *pb.StoredEpisode {
	end, e := len(record)-crc32.Size, &pb.StoredEpisode{}
	if end < 0 || crc32.Checksum(record[:end], castagnoli) != binary.BigEndian.Uint32(record[end:]) || proto.Unmarshal(record[:end], e) != nil {
		return nil
	}
	return e
}

// keyOf spares a search the decoding of every record. The key is the first field.
func keyOf(record []byte) []byte {
	key, _ := protowire.ConsumeBytes(record[min(1, len(record)):])
	return key
}

// shelf is one app's part of the file, during a transaction. The sequence number
// of its episodes is the bytes that they take.
type shelf struct{ episodes, lasting *bbolt.Bucket }

func findShelf(tx *bbolt.Tx, app string) (s shelf, found bool) {
	if b := tx.Bucket(appsBucket).Bucket([]byte(app)); b != nil {
		return shelf{b.Bucket(episodesBucket), b.Bucket(lastingBucket)}, true
	}
	return s, false
}

func makeShelf(tx *bbolt.Tx, app string) (shelf, error) {
	b, err := tx.Bucket(appsBucket).CreateBucketIfNotExists([]byte(app))
	if err != nil {
		return shelf{}, err
	}
	episodes, episodesErr := b.CreateBucketIfNotExists(episodesBucket)
	lasting, lastingErr := b.CreateBucketIfNotExists(lastingBucket)
	return shelf{episodes, lasting}, errors.Join(episodesErr, lastingErr)
}

func listApps(tx *bbolt.Tx) (apps []string) {
	_ = tx.Bucket(appsBucket).ForEachBucket(func(name []byte) error {
		apps = append(apps, string(name))
		return nil
	})
	return apps
}

func (s shelf) size() int64 { return int64(s.episodes.Sequence()) }

func (s shelf) resize(by int) error {
	return s.episodes.SetSequence(uint64(max(0, s.size()+int64(by))))
}

// put merges an episode into what is stored of it.
func (s shelf) put(e *pb.StoredEpisode) error {
	id := episode.IDOf(e)
	before := s.episodes.Get(id[:])
	e = episode.Merge(decode(before), e)
	record, err := encode(e)
	if err != nil {
		return err
	}
	if updated, ended := episode.Extent(e); ended && updated.Sub(id.Start()) <= lastingAfter {
		err = s.lasting.Delete(id[:])
	} else {
		err = s.lasting.Put(id[:], []byte{})
	}
	return errors.Join(err, s.resize(len(record)-len(before)), s.episodes.Put(id[:], record))
}

func (s shelf) remove(id []byte) error {
	record := s.episodes.Get(id)
	if record == nil { // and it would be the oldest for ever
		return fmt.Errorf("%w: a record is not where its key belongs", errDamaged)
	}
	return errors.Join(s.resize(-len(record)), s.episodes.Delete(id), s.lasting.Delete(id))
}

// backward yields a bucket's entries below an ID, the latest first.
func backward(b *bbolt.Bucket, below episode.ID) iter.Seq2[episode.ID, []byte] {
	return func(yield func(episode.ID, []byte) bool) {
		c := b.Cursor()
		first := c.Prev
		if above, _ := c.Seek(below[:]); above == nil {
			first = c.Last
		}
		for key, value := first(); key != nil; key, value = c.Prev() {
			id := episode.ID(key)
			if id.Compare(below) >= 0 { // and the walk might never end
				panic("its records are out of order")
			}
			if below = id; !yield(id, value) {
				return
			}
		}
	}
}

// overlapping yields the records below an ID that may have lasted until since, the latest first.
func (s shelf) overlapping(below episode.ID, since time.Time) iter.Seq2[episode.ID, []byte] {
	return func(yield func(episode.ID, []byte) bool) {
		for id, record := range backward(s.episodes, below) {
			if id.Start().Add(lastingAfter).Before(since) {
				break
			}
			if below = id; !yield(id, record) {
				return
			}
		}
		for id := range backward(s.lasting, below) {
			if !yield(id, s.episodes.Get(id[:])) {
				return
			}
		}
	}
}

// list answers a query, and says how many records it looked at.
func (s shelf) list(q episode.Query) (page *pb.EpisodePage, visited int) {
	f := &episode.Filling{Query: q}
	wanted, text := episode.NewID(0, q.Key), []byte(q.Contains)
	for id, record := range s.overlapping(q.Before, q.Since) {
		if visited++; q.Key != "" && !id.SameKey(wanted) || !bytes.Contains(keyOf(record), text) {
			continue
		}
		if e := decode(record); e != nil && !f.Offer(e) {
			break
		}
	}
	return f.Page(), visited
}

// unended returns the episodes that were running at their last checkpoint.
func (s shelf) unended() (episodes []*pb.StoredEpisode) {
	for id := range backward(s.lasting, episode.Latest) {
		if e := decode(s.episodes.Get(id[:])); e != nil {
			if _, ended := episode.Extent(e); !ended {
				episodes = append(episodes, e)
			}
		}
	}
	return episodes
}
