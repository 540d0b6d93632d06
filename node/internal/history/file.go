package history

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// format is the version of the layout that docs/history.md describes.
const format = "1"

var (
	metaBucket, appsBucket = []byte("meta"), []byte("apps")
	formatKey              = []byte("format")

	errDamaged = errors.New("the file is damaged")
)

// file is an open history. Any of its methods may fail with errDamaged, and the
// file is then of no more use.
type file struct {
	db       *bbolt.DB
	maxBytes int64
	pageSize int64

	// Transactions take turns. A panic can leave bbolt's own locks held, and any
	// other transaction would then wait for ever.
	mu     sync.Mutex
	ruined error // why there can be no more of them
}

// guard runs code that touches the file. bbolt trusts what it has mapped, and answers
// damage with a panic, or a fault where the file was cut short.
func guard(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %.200v", errDamaged, cause)
		}
	}()
	err = run()
	// Nothing that is asked of it here could cause these.
	for _, symptom := range []error{
		bolterrors.ErrIncompatibleValue, bolterrors.ErrBucketNotFound, bolterrors.ErrKeyRequired, bolterrors.ErrKeyTooLarge, bolterrors.ErrValueTooLarge,
	} {
		if errors.Is(err, symptom) {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	return err
}

func (f *file) use(run func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ruined != nil {
		return f.ruined
	}
	err := guard(run)
	if errors.Is(err, errDamaged) {
		f.ruined = err
	}
	return err
}

func (f *file) view(read func(*bbolt.Tx) error) error {
	return f.use(func() error { return f.db.View(read) })
}

func (f *file) update(write func(*bbolt.Tx) error) error {
	return f.use(func() error { return f.db.Update(write) })
}

// openFile opens a history, or makes one.
func openFile(path string, maxBytes int64) (*file, error) {
	f := &file{maxBytes: maxBytes}
	var handle *os.File
	options := &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		handle, err = os.OpenFile(name, flag, mode)
		return handle, err
	}
	err := guard(func() (err error) {
		f.db, err = bbolt.Open(path, 0o600, options)
		return err
	})
	if err != nil {
		_ = handle.Close() // a panic leaves it open, and locked
		_, isPath := errors.AsType[*fs.PathError](err)
		if _, isErrno := errors.AsType[syscall.Errno](err); !isPath && !isErrno && !errors.Is(err, bolterrors.ErrTimeout) && !errors.Is(err, errDamaged) {
			err = fmt.Errorf("%w: %w", errDamaged, err)
		}
		return nil, err
	}
	f.pageSize = int64(f.db.Info().PageSize)
	f.db.MaxSize, f.db.AllocSize = int(min(maxBytes, math.MaxInt)), int(min(maxBytes/32, 4<<20))
	if err := f.check(handle); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *file) check(handle *os.File) error {
	var found string
	err := f.view(func(tx *bbolt.Tx) error {
		if err := verify(tx, handle, f.pageSize); err != nil {
			return err
		}
		if meta := tx.Bucket(metaBucket); meta != nil {
			found = string(meta.Get(formatKey))
		}
		return nil
	})
	switch {
	case err != nil || found == format:
		return err
	case found != "":
		return fmt.Errorf("the file has format %.20q, from a later release, and this one reads only format %s", found, format)
	}
	return f.update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucketIfNotExists(metaBucket)
		if err != nil {
			return err
		}
		_, err = tx.CreateBucketIfNotExists(appsBucket)
		return errors.Join(err, meta.Put(formatKey, []byte(format)))
	})
}

// close does not wait for long, as bbolt's locks may be held.
func (f *file) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ruined = errNotOpen
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = guard(f.db.Close) // every commit has been synced
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
}
