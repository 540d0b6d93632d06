package history

import (
	"context"
	"errors"
	"os"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	// What comes within this long of a write shares the next one.
	writeEvery  = 250 * time.Millisecond
	retryEvery  = 2 * time.Second
	expireEvery = time.Minute
	// One app's turn at the disk is this many episodes.
	turn = 2000
)

// Resume is given episodes by app, so that the node can go on with those that have not ended.
type Resume func(map[string][]*pb.StoredEpisode)

// Run keeps the file until ctx ends. It first passes to resume, once, each app's
// episodes that were running when the node stopped.
func (h *History) Run(ctx context.Context, resume Resume) {
	running := map[string][]*pb.StoredEpisode{}
	if h.config.Off {
		resume(running)
		return
	}
	defer h.setFile(nil)
	if info, err := os.Stat(h.path); err == nil {
		h.fellBehind(info.ModTime())
	} else {
		h.fellBehind(time.Time{})
	}
	h.work(true)
	_ = h.read(func(tx *bbolt.Tx) {
		for _, app := range listApps(tx) {
			s, _ := findShelf(tx, app)
			running[app] = s.unended()
		}
	})
	resume(running)

	expiry := time.NewTicker(expireEvery)
	defer expiry.Stop()
	for ctx.Err() == nil {
		var expire bool
		select {
		case <-ctx.Done(): // what is queued is still written
		case <-h.wake:
		case <-expiry.C:
			expire = true
		}
		if h.work(expire) {
			clock.Sleep(ctx, writeEvery)
		} else {
			clock.Sleep(ctx, retryEvery)
		}
	}
	h.work(false)
}

// work brings the file up to date, and reports whether it could.
func (h *History) work(expire bool) bool {
	err := h.update(expire)
	if errors.Is(err, errDamaged) {
		h.setFile(nil)
		aside := h.path + ".damaged"
		h.config.Log.Error("the history is damaged, so a new one begins, with what the other nodes have", "error", err, "kept", aside)
		if err = os.Rename(h.path, aside); err == nil {
			h.fellBehind(time.Time{})
			err = h.update(false)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch failed := h.problem != nil && !errors.Is(h.problem, errNotOpen); {
	case err != nil && !failed:
		h.config.Log.Error("cannot store the history; episodes wait in memory, and detection goes on", "file", h.path, "error", err)
	case err == nil && failed:
		h.config.Log.Info("the history is stored again")
	}
	if h.problem = err; err != nil {
		signal.Send(h.wake)
	}
	return err == nil
}

func (h *History) update(expire bool) error {
	if err := h.open(); err != nil {
		return err
	}
	var err error
	if expire {
		err = h.file.expire(time.Now().Add(-h.config.Keep))
	}
	if err == nil {
		err = h.flush()
	}
	if errors.Is(err, bolterrors.ErrMaxSizeReached) {
		if err := h.shrink(); err != nil {
			return err // and the file is closed
		}
		err = h.flush()
	}
	return errors.Join(err, h.read(func(tx *bbolt.Tx) {
		apps := listApps(tx)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.apps = apps
	}))
}

func (h *History) open() error {
	if h.file != nil {
		return nil
	}
	if err := h.reopen(); err != nil || h.fileSize() <= h.config.MaxBytes {
		return err
	}
	return h.shrink()
}

func (h *History) reopen() error {
	f, err := openFile(h.path, h.config.MaxBytes)
	h.setFile(f)
	return err
}

func (h *History) shrink() error {
	dropped, err := h.file.shrink(time.Now(), h.path)
	h.evicted.Add(uint64(dropped))
	if h.setFile(nil); err != nil {
		return err
	}
	return h.reopen()
}

// setFile closes the file before, if there was one.
func (h *History) setFile(f *file) {
	h.mu.Lock()
	before := h.file
	h.file = f
	h.mu.Unlock()
	if before != nil {
		before.close()
	}
}

// flush writes the queue, until what is left of it is no more than has come meanwhile.
func (h *History) flush() error {
	for {
		entries := h.queue.peek(turn)
		more := len(entries) >= turn
		for len(entries) > 0 {
			dropped, err := h.file.trim(time.Now(), fullAt)
			if h.evicted.Add(uint64(dropped)); err != nil {
				return err
			}
			n, err := h.file.write(entries)
			if err != nil {
				return err
			}
			h.queue.written(entries[:n])
			entries = entries[n:]
		}
		if !more {
			return nil
		}
	}
}

// write stores as many of the entries as one transaction may, and returns how many.
func (f *file) write(entries []entry) (n int, err error) {
	err = f.update(func(tx *bbolt.Tx) error {
		for room := f.txBytes(); n < len(entries) && room > 0; n++ {
			s, err := makeShelf(tx, entries[n].app)
			if err == nil {
				err = s.put(entries[n].episode)
			}
			if err != nil {
				return err
			}
			room -= int64(proto.Size(entries[n].episode)) + f.pageSize // each may change a page of its own
		}
		return nil
	})
	return n, err
}
