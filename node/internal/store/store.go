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

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// format is the version of the state file. Every release must open every
// earlier format: testdata holds a file of each.
const format = 1

const fileName = "state.json"

type envelope struct {
	Format int             `json:"format"`
	SHA256 string          `json:"sha256"` // of State without its white space
	State  json.RawMessage `json:"state"`
}

// Store is a locked data directory.
type Store struct {
	dir  string
	lock *flock.Flock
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
	return s, state, nil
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
	return fmt.Errorf("%s is damaged (%w); restore it, or move it away and the node will copy rules and pins from its peers", s.path(), cause)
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
	if err := renameio.WriteFile(s.path(), data, 0o600, renameio.WithTempDir(s.dir)); err != nil {
		return err
	}
	dir, err := os.Open(s.dir) // the rename is durable only once the directory is
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func checksum(body []byte) (string, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, body); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", sha256.Sum256(compact.Bytes())), nil
}
