package apps

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/atomicwriter"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/node/internal/store"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// The file is one line with its format and the checksum of the rest, which is
// KnownApps as JSON. Every release must open every earlier format: testdata
// holds a file of each.
const (
	fileName = "apps"
	format   = 1
	header   = "hotkey-apps %d %x\n"
)

const (
	saveEvery      = 100 * time.Millisecond // if anything has changed
	retrySaveAfter = 5 * time.Second
)

// File keeps a registry in a data directory. No fault of it stops a node, as
// peers and clients will say again what it held.
type File struct {
	path     string
	registry *Registry
	log      *slog.Logger
	saved    uint64 // the registry's version
	failing  bool
}

// OpenFile teaches a registry what was kept in a directory, which the caller has locked.
func OpenFile(dir string, registry *Registry, log *slog.Logger) *File {
	store.RemoveScratch(dir, fileName)
	f := &File{path: filepath.Join(dir, fileName), registry: registry, log: log}
	if known, err := f.read(); err == nil {
		registry.Learn(known)
	} else if !errors.Is(err, fs.ErrNotExist) {
		log.Warn("passed over the file of known apps; peers and clients will fill it again", "file", f.path, "error", err)
	}
	f.saved = registry.Version()
	return f
}

// Run saves each change until ctx ends.
func (f *File) Run(ctx context.Context) {
	for wait := saveEvery; clock.Sleep(ctx, wait); {
		if f.save(); f.failing {
			wait = retrySaveAfter
		} else {
			wait = saveEvery
		}
	}
	f.save()
}

// save writes the file if it is out of date.
func (f *File) save() {
	version := f.registry.Version()
	if version == f.saved {
		return
	}
	err := f.write(f.registry.Known())
	if err == nil {
		f.saved = version
	} else if !f.failing {
		f.log.Warn("cannot save the known apps; this node keeps them in memory, and keeps trying", "error", err)
	}
	f.failing = err != nil
}

func (f *File) read() (*pb.KnownApps, error) {
	data, err := os.ReadFile(f.path)
	if err != nil {
		return nil, err
	}
	body := data[bytes.IndexByte(data, '\n')+1:]
	if !bytes.HasPrefix(data, fmt.Appendf(nil, header, format, sha256.Sum256(body))) {
		return nil, fmt.Errorf("it is damaged, or has a later format than %d", format)
	}
	known := &pb.KnownApps{}
	return known, protojson.Unmarshal(body, known)
}

// write leaves out the ages, which would be wrong by the time they are read.
func (f *File) write(known *pb.KnownApps) error {
	known.WatchedFor = nil
	for _, app := range known.GetApps() {
		app.IdleFor = nil
		for _, store := range app.GetStores() {
			store.IdleFor = nil
		}
	}
	body, err := protojson.Marshal(known)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(f.path, append(fmt.Appendf(nil, header, format, sha256.Sum256(body)), body...), 0o600)
}
