package history

import (
	"errors"
	"os"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/hotkey/hotkey/node/internal/episode"
)

// Episodes may fill this part of the cap. The rest is for the copies that bbolt makes
// of the pages that a transaction changes.
const fullAt = 0.75

// An episode that was checkpointed this lately is the last to go for want of room.
const liveFor = time.Minute

// txBytes is about the most that one transaction changes.
func (f *file) txBytes() int64 { return min(f.maxBytes/32, 4<<20) }

// used returns the bytes of the pages that are in use.
func (f *file) used() (bytes int64, err error) {
	err = f.view(func(tx *bbolt.Tx) error {
		stats := f.db.Stats()
		bytes = tx.Size() - int64(stats.FreePageN+stats.PendingPageN)*f.pageSize
		return nil
	})
	return bytes, err
}

// trim drops the oldest episodes of the apps that have the most, until no more than
// that part of the cap is used. It returns how many went.
func (f *file) trim(now time.Time, part float64) (dropped int, err error) {
	for {
		used, err := f.used()
		if err != nil || float64(used) <= part*float64(f.maxBytes) {
			return dropped, err
		}
		var n int
		err = f.update(func(tx *bbolt.Tx) (err error) {
			n, err = trimLargest(tx, now, f.txBytes()/4)
			return err
		})
		if err != nil || n == 0 {
			return dropped, err
		}
		dropped += n
	}
}

func trimLargest(tx *bbolt.Tx, now time.Time, bytes int64) (dropped int, err error) {
	var largest string
	var most int64 = -1
	for _, app := range listApps(tx) {
		if s, _ := findShelf(tx, app); s.size() > most {
			largest, most = app, s.size()
		}
	}
	if largest == "" {
		return 0, nil
	}
	// Among many small apps, a whole step would take all that one has.
	bytes = max(1, min(bytes, most/8))
	if dropped, err = drop(tx, largest, bytes, now.Add(-liveFor)); dropped > 0 || err != nil {
		return dropped, err
	}
	return drop(tx, largest, bytes, episode.Latest.Start())
}

// expire drops the episodes that were over by a time.
func (f *file) expire(before time.Time) error {
	var apps []string
	err := f.view(func(tx *bbolt.Tx) error {
		apps = slices.DeleteFunc(listApps(tx), func(app string) bool {
			s, _ := findShelf(tx, app)
			return len(s.oldest(1, before)) == 0
		})
		return nil
	})
	for _, app := range apps {
		for dropped := 1; dropped > 0 && err == nil; {
			err = f.update(func(tx *bbolt.Tx) (err error) {
				dropped, err = drop(tx, app, f.txBytes(), before)
				return err
			})
		}
	}
	return err
}

// drop removes about that many bytes of an app's oldest episodes, among those
// that were over by a time. An app goes with its last episode.
func drop(tx *bbolt.Tx, app string, bytes int64, before time.Time) (dropped int, err error) {
	s, found := findShelf(tx, app)
	if !found {
		return 0, nil
	}
	ids := s.oldest(bytes, before)
	for _, id := range ids {
		if err := s.remove(id[:]); err != nil {
			return 0, err
		}
	}
	if first, _ := s.episodes.Cursor().First(); first == nil {
		err = tx.Bucket(appsBucket).DeleteBucket([]byte(app))
	}
	return len(ids), err
}

func (s shelf) oldest(bytes int64, before time.Time) (ids []episode.ID) {
	c := s.episodes.Cursor()
	for key, record := c.First(); key != nil && bytes > 0 && episode.ID(key).Start().Before(before); key, record = c.Next() {
		if updated, _ := episode.Extent(decode(record)); updated.Before(before) {
			ids, bytes = append(ids, episode.ID(key)), bytes-int64(len(record))-1
		}
	}
	return ids
}

// shrink leaves at path a compact copy of the file, within half of the cap, and closes
// the file. bbolt never gives space back, which a lower cap calls for. So does a file
// whose free pages are too scattered for a large record.
func (f *file) shrink(now time.Time, path string) (dropped int, err error) {
	copyPath := path + ".new"
	defer os.Remove(copyPath)
	f.db.MaxSize = 0
	if dropped, err = f.trim(now, 0.5); err == nil {
		err = f.use(func() error {
			_ = os.Remove(copyPath) // left by a crash
			copied, err := bbolt.Open(copyPath, 0o600, nil)
			if err != nil {
				return err
			}
			defer copied.Close()
			copied.AllocSize = f.db.AllocSize
			return errors.Join(bbolt.Compact(copied, f.db, f.txBytes()), copied.Close())
		})
	}
	if f.close(); err != nil {
		return dropped, err
	}
	return dropped, os.Rename(copyPath, path)
}
