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
	cache  *client.Cache[int64]
	log    *history.Log

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	invalidations, hotInvalidations atomic.Uint64

	mu      sync.Mutex
	journal Journal
	found   int
}

// Status is a worker's present state.
type Status struct {
	client.Stats
	Warm                            bool // all steady keys are hot
	Found                           int  // new keys that have turned hot
	Invalidations, HotInvalidations uint64
}

// Journal is all that a worker saw.
type Journal struct {
	Status
	History     []byte
	FailedReads []string
	Cooled      []Moment // of steady keys
	Loads       []Moment // of quiet keys
	Flickers    int      // times that a flickering key cooled
	Stalls      []history.Fault
}

// Moment is when something happened to a key.
type Moment struct {
	Key string
	At  time.Time
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

func runWorker(config string) (err error) {
	w := &Worker{}
	if err := json.Unmarshal([]byte(config), &w.workerConfig); err != nil {
		return err
	}
	epoch, w.log = w.Epoch, history.New(w.Name)
	w.ctx, w.stop = context.WithCancel(context.Background())
	if w.store, err = openStore(w.Store); err != nil {
		return err
	}
	if w.client, err = client.New(client.Config{App: app, Name: w.Name, Nodes: []string{w.Seed}}); err != nil {
		return err
	}
	// No value expires in a scenario, so the TTL can hide nothing.
	if w.cache, err = client.NewCache(w.client, client.CacheConfig[int64]{Load: w.load, TTL: time.Hour}); err != nil {
		return err
	}
	if err := errors.Join(w.client.WaitReady(w.ctx), rpc.Register(w)); err != nil {
		return err
	}
	w.startTraffic()
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
	return nil
}

func (w *Worker) note(change func(*Journal)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.journal)
}

func (w *Worker) watch() {
	for event := range w.client.Watch(w.ctx) {
		w.note(func(j *Journal) {
			switch {
			case event.Hot && strings.HasPrefix(event.Key, newPrefix):
				w.found++
			case event.Hot:
			case flicker.has(event.Key):
				j.Flickers++
			case slices.Contains(steadyKeys, event.Key):
				j.Cooled = append(j.Cooled, Moment{event.Key, now()})
			}
		})
	}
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

// Status reports the present state.
func (w *Worker) Status(_ struct{}, status *Status) error {
	*status = Status{Stats: w.client.Stats(), Warm: true, Invalidations: w.invalidations.Load(), HotInvalidations: w.hotInvalidations.Load()}
	for _, key := range steadyKeys {
		status.Warm = status.Warm && w.client.IsHot(key)
	}
	w.note(func(*Journal) { status.Found = w.found })
	return nil
}

// Stop ends the traffic.
func (w *Worker) Stop(struct{}, *struct{}) error {
	w.stop()
	return nil
}

// Finish closes a stopped worker's client, and hands over its journal.
func (w *Worker) Finish(_ struct{}, journal *Journal) error {
	w.running.Wait()
	w.note(func(j *Journal) { *journal = *j })
	var encoded bytes.Buffer
	err := errors.Join(w.Status(struct{}{}, &journal.Status), w.log.Encode(&encoded), w.client.Close())
	journal.History = encoded.Bytes()
	return err
}
