// Package replay deals the reads of a trace to real SDK clients, and measures
// what their caches save.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/trace"
	"github.com/hotkey/hotkey/internal/clock"
)

// MaxClients bounds the connections of one replay.
const MaxClients = 1000

const (
	linkTimeout  = 15 * time.Second
	flushTimeout = 15 * time.Second
	// maxLag is how much lost time is made up for, so that a pause in the input
	// is not followed by a burst.
	maxLag = 250 * time.Millisecond
)

// Options configure a replay.
type Options struct {
	Client     client.Config
	Clients    int
	Rate       int           // reads a second, by all clients together; 0 is unlimited
	TTL        time.Duration // of cached values; default: the SDK's
	Keep       client.Keep
	MaxEntries int // of each client; default: the SDK's
}

// Result is what a replay measured.
type Result struct {
	Clients int     `json:"clients"`
	Seconds float64 `json:"seconds"`
	Reads   uint64  `json:"reads"`
	// LocalReads were served from a client's memory.
	LocalReads uint64  `json:"local_reads"`
	LocalShare float64 `json:"local_share"`
	// Loads reached the origin: misses, and every client's fills and refreshes.
	Loads uint64 `json:"loads"`
	// LoadsSaved is reads less loads. It is negative if fills cost more than they saved.
	LoadsSaved     int64   `json:"loads_saved"`
	SavedShare     float64 `json:"saved_share"`
	DroppedReports uint64  `json:"dropped_reports"`
	// SkippedWrites are not replayed, as an invalidation would reach the app's real caches.
	SkippedWrites uint64 `json:"skipped_writes,omitempty"`
}

// fleet is the clients, each with a cache for all keys.
type fleet struct {
	clients       []*client.Client
	caches        []*client.Cache[struct{}]
	skippedWrites uint64
}

// Run replays records until they or ctx end, and waits until the nodes have
// counted them. After an error the result covers the reads made so far.
func Run(ctx context.Context, records iter.Seq2[trace.Record, error], options Options) (Result, error) {
	switch {
	case options.Clients < 1 || options.Clients > MaxClients:
		return Result{}, fmt.Errorf("--clients must be from 1 to %d", MaxClients)
	case options.Rate < 0:
		return Result{}, errors.New("--rate is negative; 0 is unlimited")
	}
	var f fleet
	defer f.close()
	if err := f.start(ctx, options); err != nil {
		return Result{}, err
	}
	began := time.Now()
	err := f.deal(ctx, records, options.Rate)
	took := time.Since(began)

	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	err = errors.Join(err, f.settle(ending))
	result := f.measure()
	result.Seconds = took.Seconds()
	return result, err
}

func (f *fleet) start(ctx context.Context, options Options) error {
	for i := range options.Clients {
		config := options.Client
		config.Name = fmt.Sprint("replay-", i+1)
		c, err := client.New(config)
		if err != nil {
			return err
		}
		f.clients = append(f.clients, c)
		cache, err := client.NewCache(c, client.CacheConfig[struct{}]{
			TTL: options.TTL, Keep: options.Keep, MaxEntries: options.MaxEntries,
			// The values are empty, so their bytes would say nothing of real ones.
			MaxBytes: math.MaxInt64,
			Load:     func(context.Context, string) (struct{}, error) { return struct{}{}, nil },
		})
		if err != nil {
			return err
		}
		f.caches = append(f.caches, cache)
	}
	ctx, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	for _, c := range f.clients {
		if err := c.WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Reader says which client makes a read. They take turns, except that the reads
// of a client that the trace names stay together.
func Reader(record trace.Record, turn, clients uint64) uint64 {
	if record.Client != "" {
		turn = xxhash.Sum64String(record.Client)
	}
	return turn % clients
}

// deal makes the reads, at that rate.
func (f *fleet) deal(ctx context.Context, records iter.Seq2[trace.Record, error], rate int) error {
	var turn uint64
	var gap time.Duration
	if rate > 0 {
		gap = time.Second / time.Duration(rate)
	}
	due := time.Now()
	for record, err := range f.eachRead(records) {
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		switch wait := time.Until(due); {
		case wait > time.Millisecond && !clock.Sleep(ctx, wait):
			return ctx.Err()
		case wait < -maxLag:
			due = time.Now().Add(-maxLag)
		}
		if _, err := f.caches[Reader(record, turn, uint64(len(f.caches)))].Get(ctx, record.Key); err != nil {
			return err
		}
		due, turn = due.Add(gap), turn+1
	}
	return nil
}

// eachRead yields a record once for each of its reads.
func (f *fleet) eachRead(records iter.Seq2[trace.Record, error]) iter.Seq2[trace.Record, error] {
	return func(yield func(trace.Record, error) bool) {
		for record, err := range records {
			if record.Write {
				f.skippedWrites += uint64(record.Count)
				continue
			}
			for range max(record.Count, 1) { // an error has no count
				if !yield(record, err) {
					return
				}
			}
		}
	}
}

// settle sends the last counts, and waits for the fills that they cause, which
// belong to the cost.
func (f *fleet) settle(ctx context.Context) error {
	// The second round tells the first clients of keys that the last ones made hot.
	var err error
	for range 2 {
		for _, c := range f.clients {
			err = cmp.Or(err, c.Flush(ctx))
		}
	}
	// The SDK spreads fills over a millisecond for each client.
	quiet := 100*time.Millisecond + time.Duration(len(f.clients))*time.Millisecond
	for {
		loads := f.measure().Loads
		if !clock.Sleep(ctx, quiet) || f.measure().Loads == loads {
			return err
		}
	}
}

func (f *fleet) measure() Result {
	r := Result{Clients: len(f.clients), SkippedWrites: f.skippedWrites}
	for _, c := range f.clients {
		stats := c.Stats()
		r.Reads += stats.Hits + stats.Misses
		r.LocalReads += stats.Hits
		r.Loads += stats.Loads
		r.DroppedReports += stats.DroppedReports
	}
	r.LoadsSaved = int64(r.Reads) - int64(r.Loads)
	reads := float64(max(r.Reads, 1))
	r.LocalShare, r.SavedShare = float64(r.LocalReads)/reads, float64(r.LoadsSaved)/reads
	return r
}

func (f *fleet) close() {
	for _, c := range f.clients {
		_ = c.Close() // settle has reported what could not be sent
	}
}
