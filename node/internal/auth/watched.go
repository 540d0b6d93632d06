package auth

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/internal/credentials"
)

// Files are polled, because change events miss the swapped links and mounts by
// which platforms deliver secrets.
const pollEvery = 500 * time.Millisecond

// watched is a value that follows some files.
type watched[T any] struct {
	what    string
	load    func() (T, error)
	files   []string
	current atomic.Pointer[T]
	// The files' digests at the last poll and at the last load.
	polled, loaded string
}

func watch[T any](what string, load func() (T, error), files ...string) (*watched[T], error) {
	w := &watched[T]{what: what, load: load, files: slices.DeleteFunc(files, func(file string) bool { return file == "" })}
	w.loaded = w.digest()
	if err := w.reload(); err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return w, nil
}

func (w *watched[T]) get() T { return *w.current.Load() }

// poll reports whether it took up a change. It waits until two polls agree, so
// that a file caught half written revokes nothing.
func (w *watched[T]) poll(log *slog.Logger) bool {
	if w == nil {
		return false
	}
	before := w.polled
	if w.polled = w.digest(); w.polled != before || w.polled == w.loaded {
		return false
	}
	w.loaded = w.polled
	if err := w.reload(); err != nil {
		log.Error("cannot reload the "+w.what+"; nothing changes", "error", err)
		return false
	}
	log.Info("reloaded the " + w.what)
	return true
}

func (w *watched[T]) reload() error {
	value, err := w.load()
	if err != nil {
		return err
	}
	w.current.Store(&value)
	return nil
}

func (w *watched[T]) digest() string {
	sum := sha256.New()
	for _, file := range w.files {
		content, err := credentials.ReadFile(file)
		fmt.Fprintln(sum, len(content), string(content), err)
	}
	return string(sum.Sum(nil))
}
