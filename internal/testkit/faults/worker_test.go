//go:build linux

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/rpc"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/testkit/history"
)

// epoch lines the history up with the nodes' logs. Workers take the suite's.
var epoch = time.Now().UnixNano() - monotonic()

// now reads a clock that all processes share, and that is never set.
func now() time.Time { return time.Unix(0, epoch+monotonic()) }

func monotonic() int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // Linux always has it
	return t.Nano()
}

// endlessTTL lets no value expire in a scenario, so the TTL can hide nothing.
const endlessTTL = time.Hour

type workerConfig struct {
	Name  string
	Index int
	Seed  string
	Store string
	Epoch int64
	Traffic
}

// Worker is a client process: an application on the SDK, which records what it
// sees. The suite calls its exported methods through its standard input.
type Worker struct {
	workerConfig
	store  store
	client *client.Client
	// The keys of each cache begin with its prefix.
	keepHot, keepAll *recordedCache

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	invalidations atomic.Uint64

	mu      sync.Mutex
	journal Journal
}

// recordedCache has a history of its own, so that each kind of cache gets a verdict.
type recordedCache struct {
	*client.Cache[int64]
	log              *history.Log
	hotInvalidations atomic.Uint64
}

// Status is a worker's present state.
type Status struct {
	client.Stats
	Warm             bool // all that should be hot is
	Invalidations    uint64
	KeepHot, KeepAll client.Stats
}

// Journal is all that a worker saw.
type Journal struct {
	Warm             bool
	KeepHot, KeepAll CacheJournal
	FailedReads      []string
	Cooled           []Moment // of keys that should have stayed hot
	QuietLoads       []Moment
	BusyWrites       []Call
	Passed           map[string]bool // the passing keys that were loaded
	Flickers         int             // times that a flickering key cooled
	Stalls           []history.Fault
}

// CacheJournal is one cache's part of that.
type CacheJournal struct {
	client.Stats
	History          []byte
	HotInvalidations uint64
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

func runWorker(config string) (err error) {
	w := &Worker{journal: Journal{Passed: map[string]bool{}}}
	if err := json.Unmarshal([]byte(config), &w.workerConfig); err != nil {
		return err
	}
	epoch = w.Epoch
	w.ctx, w.stop = context.WithCancel(context.Background())
	if w.store, err = openStore(w.Store); err != nil {
		return err
	}
	if w.client, err = client.New(client.Config{App: app, Name: w.Name, Nodes: []string{w.Seed}}); err != nil {
		return err
	}
	if w.keepHot, err = w.newCache(client.CacheConfig[int64]{Prefix: keepHotPrefix}); err != nil {
		return err
	}
	if w.keepAll, err = w.newCache(client.CacheConfig[int64]{Prefix: keepAllPrefix, Keep: client.KeepAll, MaxEntries: keepAllEntries}); err != nil {
		return err
	}
	if err := errors.Join(w.client.WaitReady(w.ctx), rpc.Register(w)); err != nil {
		return err
	}
	w.startTraffic()
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
	return nil
}

func (w *Worker) newCache(config client.CacheConfig[int64]) (*recordedCache, error) {
	config.Load, config.TTL = w.load, endlessTTL
	cache, err := client.NewCache(w.client, config)
	return &recordedCache{Cache: cache, log: history.New(w.Name)}, err
}

func (w *Worker) cacheOf(key string) *recordedCache {
	if strings.HasPrefix(key, keepAllPrefix) {
		return w.keepAll
	}
	return w.keepHot
}

func (w *Worker) note(change func(*Journal)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.journal)
}

// Heat starts to read keys well above their threshold.
func (w *Worker) Heat(keys []string, _ *struct{}) error {
	w.repeat(5*readRate, func() {
		for _, key := range keys {
			w.client.Observe(key)
		}
	})
	return nil
}

// AreHot reports whether all the keys are hot.
func (w *Worker) AreHot(keys []string, hot *bool) error {
	*hot = !slices.ContainsFunc(keys, func(key string) bool { return !w.client.IsHot(key) })
	return nil
}

// Status reports the present state.
func (w *Worker) Status(_ struct{}, status *Status) error {
	*status = Status{Stats: w.client.Stats(), Invalidations: w.invalidations.Load(), KeepHot: w.keepHot.Stats(), KeepAll: w.keepAll.Stats()}
	return w.AreHot(hotKeys, &status.Warm)
}

// Stop ends the traffic, and notes what is hot before that cools it.
func (w *Worker) Stop(struct{}, *struct{}) (err error) {
	w.note(func(j *Journal) { err = w.AreHot(hotKeys, &j.Warm) })
	w.stop()
	return err
}

// Finish closes a stopped worker's client, and hands over its journal.
func (w *Worker) Finish(_ struct{}, journal *Journal) error {
	w.running.Wait()
	w.note(func(j *Journal) { *journal = *j })
	return errors.Join(w.keepHot.finish(&journal.KeepHot), w.keepAll.finish(&journal.KeepAll), w.client.Close())
}

func (c *recordedCache) finish(journal *CacheJournal) error {
	var encoded bytes.Buffer
	err := c.log.Encode(&encoded)
	*journal = CacheJournal{c.Stats(), encoded.Bytes(), c.hotInvalidations.Load()}
	return err
}
