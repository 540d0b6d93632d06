//go:build linux

package faults

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/testkit/history"
)

const (
	clients = 4
	// rareEvery is longer than the weak form's grace, so a lost invalidation shows.
	rareEvery    = 7 * time.Second
	flickerEvery = 6 * time.Second
)

// Traffic is what each client does. Rates are for each key, a second.
type Traffic struct {
	BusyReads, BusyWrites float64
	// PassingReads is for all passing keys together.
	PassingReads float64
	// Steps come in bursts, at the same moments in all clients. That makes reads
	// race with writes, and spares a small machine most wake-ups.
	Burst time.Duration
	// Forgetful writers record invalidations that they never make.
	Forgetful bool
}

var (
	lightTraffic = Traffic{BusyReads: 2 * readRate, BusyWrites: 3, PassingReads: 100, Burst: 50 * time.Millisecond}
	heavyTraffic = Traffic{BusyReads: 4000, BusyWrites: 50, PassingReads: 500, Burst: 5 * time.Millisecond}
)

func (w *Worker) startTraffic() {
	// A client that watches is told of every hot key's invalidation, which would hide a lost hold.
	if w.Index%2 == 0 {
		w.running.Go(w.watch)
	} else {
		w.pollHotKeys()
	}
	w.running.Go(w.noticeStalls)

	readAll := func(rate float64, keys []string) {
		w.repeat(rate, func() {
			for _, key := range keys {
				w.read(key)
			}
		})
	}
	for range 2 { // so that reads race each other, too
		readAll(w.BusyReads/2, slices.Concat(busy.keys(), keptBusy.keys()))
	}
	readAll(readRate, slices.Concat(rare.keys(), keptRare.keys(), quietKeys, shared.keys()))
	flickering := flicker.keys()
	w.repeat(readRate, func() {
		for i, key := range flickering {
			if phase := (time.Duration(monotonic()) + flickerEvery*time.Duration(i)/time.Duration(flicker.count)) % flickerEvery; phase < time.Second/2 {
				w.read(key)
			}
		}
	})
	w.repeat(readRate, func() { w.read(cold.any()) })
	w.repeat(w.PassingReads, func() { w.read(passing.any()) })

	// Each steady key has one writer, since a client's own write would hide one that it missed.
	writeOwn := func(k kind, rate float64, others kind) {
		for i, key := range k.keys() {
			if i%clients == w.Index {
				w.repeat(rate, func() {
					if w.write(key); rand.N(4) == 0 {
						w.write(others.any())
					}
				})
			}
		}
	}
	writeOwn(busy, w.BusyWrites, cold)
	writeOwn(rare, 1/rareEvery.Seconds(), cold)
	writeOwn(flicker, w.BusyWrites/4, cold)
	writeOwn(keptBusy, w.BusyWrites, passing)
	writeOwn(keptRare, 1/rareEvery.Seconds(), passing)
}

// repeat calls step rate times a second, from a random phase. It makes up for
// a delay of up to a second, so that a busy machine does not lower the rate.
func (w *Worker) repeat(rate float64, step func()) {
	period := time.Duration(float64(time.Second) / rate)
	w.running.Go(func() {
		due := time.Now().Add(rand.N(period))
		for clock.Sleep(w.ctx, w.untilBurst()) {
			woke := time.Now()
			if limit := woke.Add(-time.Second); due.Before(limit) {
				due = limit
			}
			for ; due.Before(woke) && w.ctx.Err() == nil; due = due.Add(period) {
				step()
			}
		}
	})
}

func (w *Worker) untilBurst() time.Duration { return w.Burst - time.Duration(monotonic())%w.Burst }

func (w *Worker) read(key string) {
	cache, start := w.cacheOf(key), now()
	version, err := cache.Get(context.Background(), key)
	if err != nil {
		w.note(func(j *Journal) { j.FailedReads = append(j.FailedReads, key+": "+err.Error()) })
		return
	}
	cache.log.Read(key, version, start)
}

func (w *Worker) load(_ context.Context, key string) (int64, error) {
	row := w.store.row(key)
	if row == nil {
		return 0, client.ErrNotFound
	}
	if quiet.has(key) || keptQuiet.has(key) {
		w.note(func(j *Journal) { j.QuietLoads = append(j.QuietLoads, Moment{key, now()}) })
	} else if passing.has(key) {
		w.note(func(j *Journal) { j.Passed[key] = true })
	}
	version := row.Load()
	if rand.N(20) == 0 {
		time.Sleep(rand.N(3 * time.Millisecond)) // long enough for an invalidation to overtake it
	}
	return version, nil
}

func (w *Worker) write(key string) {
	cache, start, hot := w.cacheOf(key), now(), w.client.IsHot(key)
	version := w.store.row(key).Add(1)
	var err error
	if !w.Forgetful {
		err = cache.Invalidate(context.Background(), key)
	}
	end := now()
	cache.log.Invalidated(key, version, end, err)
	w.noteIfStalled(start)
	w.invalidations.Add(1)
	if hot {
		cache.hotInvalidations.Add(1)
	}
	if busy.has(key) || keptBusy.has(key) {
		w.note(func(j *Journal) {
			j.BusyWrites = append(j.BusyWrites, Call{Moment{key, start}, end.Sub(start), err != nil})
		})
	}
}

func (w *Worker) watch() {
	for event := range w.client.Watch(w.ctx) {
		if !event.Hot {
			w.noteCooled(event.Key)
		}
	}
}

func (w *Worker) pollHotKeys() {
	keys, wasHot := slices.Concat(hotKeys, flicker.keys()), map[string]bool{}
	w.repeat(1/w.Burst.Seconds(), func() {
		for _, key := range keys {
			hot := w.client.IsHot(key)
			if wasHot[key] && !hot {
				w.noteCooled(key)
			}
			wasHot[key] = hot
		}
	})
}

func (w *Worker) noteCooled(key string) {
	w.note(func(j *Journal) {
		if flicker.has(key) {
			j.Flickers++
		} else if slices.Contains(hotKeys, key) {
			j.Cooled = append(j.Cooled, Moment{key, now()})
		}
	})
}

func (w *Worker) noticeStalls() {
	for start := now(); clock.Sleep(w.ctx, w.untilBurst()); start = now() {
		w.noteIfStalled(start)
	}
}

// noteIfStalled records a wait so long that links may have been closed over it.
func (w *Worker) noteIfStalled(start time.Time) {
	if end := now(); end.Sub(start) > lease.AckTimeout*3/4 {
		w.note(func(j *Journal) { j.Stalls = append(j.Stalls, history.Fault{Start: start, End: end}) })
	}
}
