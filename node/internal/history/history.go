// Package history stores episodes on a node's disk. Nothing that befalls its file
// holds up the node: episodes wait in memory while the disk fails, and a damaged
// file is set aside.
package history

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"

	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// FileName is the name of the history in a data directory.
const FileName = "history.db"

var (
	errOff     = errors.New("history is switched off")
	errNotOpen = errors.New("its file is not open yet")
)

// Config configures a History.
type Config struct {
	Dir      string
	Off      bool // store nothing, and leave any file alone
	MaxBytes int64
	Keep     time.Duration // after an episode's end
	Log      *slog.Logger
}

// History is a node's stored episodes. It is safe for concurrent use.
type History struct {
	config        Config
	path          string
	queue         *queue
	wake          chan struct{}
	lost, evicted atomic.Uint64
	behind        chan time.Time

	mu      sync.Mutex
	file    *file    // nil while it cannot be opened. Only Run changes it
	problem error    // why episodes are not being stored
	apps    []string // that have stored episodes
}

// New returns a history that stores nothing until Run has opened its file.
func New(config Config) *History {
	h := &History{config: config, path: filepath.Join(config.Dir, FileName), queue: newQueue(), wake: make(chan struct{}, 1), behind: make(chan time.Time, 1), problem: errNotOpen}
	if config.Off {
		h.problem = errOff
	}
	return h
}

// Add has episodes merged into the history. It never waits for the disk.
func (h *History) Add(app string, episodes []*pb.StoredEpisode) {
	if !h.config.Off {
		h.lost.Add(uint64(h.queue.add(app, episodes)))
		signal.Send(h.wake)
	}
}

// List answers a query with as much as can be read, and says why episodes are not
// being stored, if they are not.
func (h *History) List(app string, q episode.Query) (page *pb.EpisodePage, notStoring string) {
	if oldest := time.Now().Add(-h.config.Keep); q.Since.Before(oldest) {
		q.Since = oldest
	}
	queued := h.queue.list(app, q) // first, as episodes move from there to the file
	var stored *pb.EpisodePage
	err := h.read(func(tx *bbolt.Tx) {
		if s, found := findShelf(tx, app); found {
			stored, _ = s.list(q)
		}
	})
	page = episode.MergePages(q, queued, stored)
	h.mu.Lock()
	defer h.mu.Unlock()
	if err = cmp.Or(h.problem, err); err != nil {
		notStoring = publicReason(err)
	}
	return page, notStoring
}

// publicReason leaves out paths, and whatever a panic may quote from the file.
func publicReason(err error) string {
	for _, known := range []error{errOff, errNotOpen, errDamaged} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	return "its file cannot be written; see the node's log"
}

func (h *History) read(visit func(*bbolt.Tx)) error {
	h.mu.Lock()
	f := h.file
	h.mu.Unlock()
	if f == nil {
		return errNotOpen
	}
	err := f.view(func(tx *bbolt.Tx) error {
		visit(tx)
		return nil
	})
	if errors.Is(err, errDamaged) {
		signal.Send(h.wake)
	}
	return err
}

// Opening reports whether the file is still being opened and checked, which can take
// a large one a while. Until then Apps and List know nothing of what it holds.
func (h *History) Opening() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return errors.Is(h.problem, errNotOpen)
}

// Apps returns the apps that have stored episodes. The caller must not change the list.
func (h *History) Apps() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.apps
}

// Stats describes a History.
type Stats struct {
	// Failing says that episodes are meant to be stored, and are not.
	Failing         bool
	Bytes, MaxBytes int64 // of the file; MaxBytes is 0 if history is off
	// Lost checkpoints never reached the disk. Evicted episodes left it early, for want of room.
	Lost, Evicted uint64
}

// Stats returns the history's figures.
func (h *History) Stats() Stats {
	if h.config.Off {
		return Stats{}
	}
	stats := Stats{Bytes: h.fileSize(), MaxBytes: h.config.MaxBytes, Lost: h.lost.Load(), Evicted: h.evicted.Load()}
	h.mu.Lock()
	defer h.mu.Unlock()
	stats.Failing = h.problem != nil
	return stats
}

func (h *History) fileSize() int64 {
	if info, err := os.Stat(h.path); err == nil {
		return info.Size()
	}
	return 0
}
