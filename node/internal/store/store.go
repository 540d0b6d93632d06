// Package store keeps a node's state in its data directory: one checksummed
// JSON file, replaced atomically, and a lock.
package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// format is the version of the state file. Every release must open every
// earlier format: testdata holds a file of each.
const format = 2

const (
	fileName = "state.json"
	// A file that a crash can leave behind has this before the name that it was
	// meant to get, as atomicwriter's do.
	scratchPrefix = ".tmp-"
)

type envelope struct {
	Format int             `json:"format"`
	SHA256 string          `json:"sha256"` // of State without its white space
	State  json.RawMessage `json:"state"`
}

// Store is a locked data directory.
type Store struct {
	dir  string
	lock *flock.Flock
	size int // of the last state that was saved
}

// Open locks a directory, making it if need be, and reads its state. The state
// of a new directory is empty.
func Open(dir string) (*Store, *pb.StoredState, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, fmt.Errorf("data directory: %w", err)
	}
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, nil, fmt.Errorf("data directory: %w", err)
	} else if !locked {
		return nil, nil, fmt.Errorf("data directory %s is in use by another node; give each node its own --data", dir)
	}
	state, err := s.load()
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	RemoveScratch(dir, fileName)
	return s, state, nil
}

// RemoveScratch frees what crashes have left of the writes of one file in a
// locked directory. A file that stays costs only room.
func RemoveScratch(dir, name string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scratchPrefix+name) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Close releases the directory.
func (s *Store) Close() error { return s.lock.Close() }

func (s *Store) path() string { return filepath.Join(s.dir, fileName) }

func (s *Store) load() (*pb.StoredState, error) {
	state := &pb.StoredState{}
	data, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	} else if err != nil {
		return nil, err
	}
	var file envelope
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, s.damaged(err)
	}
	if file.Format > format {
		return nil, fmt.Errorf("%s has format %d, and this release reads up to %d; run the newer release", s.path(), file.Format, format)
	}
	if sum, err := checksum(file.State); err != nil || sum != file.SHA256 || file.Format < 1 {
		return nil, s.damaged(errors.New("its checksum does not match"))
	}
	if err := protojson.Unmarshal(file.State, state); err != nil {
		return nil, s.damaged(err)
	}
	return state, nil
}

func (s *Store) damaged(cause error) error {
	return fmt.Errorf("%s is damaged (%w); move it away, and the node will copy rules and pins from its peers; restore a backup only if it has no peers", s.path(), cause)
}

// Save replaces the state, and returns once that would survive a power cut.
func (s *Store) Save(state *pb.StoredState) error {
	body, err := protojson.Marshal(state)
	if err != nil {
		return err
	}
	sum, err := checksum(body)
	if err != nil {
		return err
	}
	data := fmt.Appendf(nil, "{\"format\":%d,\"sha256\":%q,\"state\":%s}\n", format, sum, body)
	if err := atomicwriter.WriteFile(s.path(), data, 0o600); err != nil {
		return err
	}
	s.size = len(data)
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	dir, err := os.Open(s.dir) // the rename is durable only once the directory is
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Probe reports whether a state as large as the last could be saved. It is far
// cheaper than a Save, as it waits for no disk.
func (s *Store) Probe() error {
	path := filepath.Join(s.dir, scratchPrefix+fileName)
	if err := os.WriteFile(path, make([]byte, s.size), 0o600); err != nil {
		_ = os.Remove(path) // it may not have been made
		return err
	}
	return os.Remove(path)
}

func checksum(body []byte) (string, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, body); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", sha256.Sum256(compact.Bytes())), nil
}
