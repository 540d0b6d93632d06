// Package history records reads and invalidations, and finds the stale reads.
//
// The origin gives each key a version that only grows. A writer raises it, and
// then invalidates. Times are the wall clock's, which processes on one machine share.
package history

import (
	"encoding/gob"
	"io"
	"sync"
	"time"
)

// Log is what one client did. It is safe for concurrent use, and a client may
// have several. It grows with the versions seen, not with the reads.
type Log struct {
	mu sync.Mutex
	records
}

type records struct {
	Client string
	Reads  uint64
	// If any read of a version is stale, then so is the one that started last.
	LastStart     map[sighting]int64
	Invalidations []invalidation
}

type sighting struct {
	Key     string
	Version int64
}

type invalidation struct {
	Key       string
	Version   int64
	Returned  int64
	Confirmed bool
}

// New returns an empty log. Logs with one name belong to one SDK client.
func New(client string) *Log {
	return &Log{records: records{Client: client, LastStart: map[sighting]int64{}}}
}

// Read records a read that saw a version. Take start before the read begins.
func (l *Log) Read(key string, version int64, start time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Reads++
	seen := sighting{key, version}
	l.LastStart[seen] = max(l.LastStart[seen], start.UnixNano())
}

// Invalidated records what the invalidation that followed the write of a version
// returned, and when.
func (l *Log) Invalidated(key string, version int64, returned time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Invalidations = append(l.Invalidations, invalidation{key, version, returned.UnixNano(), err == nil})
}

// Encode writes the log for another process to Decode.
func (l *Log) Encode(w io.Writer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return gob.NewEncoder(w).Encode(l.records)
}

// Decode reads a log that Encode wrote.
func Decode(r io.Reader) (*Log, error) {
	l := New("")
	if err := gob.NewDecoder(r).Decode(&l.records); err != nil {
		return nil, err
	}
	return l, nil
}
