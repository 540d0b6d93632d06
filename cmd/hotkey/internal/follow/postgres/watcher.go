package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow"
	"github.com/hotkey/hotkey/internal/signal"
)

const (
	lookPeriod = time.Second
	// sweepPatience is how long a sweep waits for open transactions, to save a second one.
	sweepPatience = 500 * time.Millisecond
)

// watcher looks at the server once a second. It alone answers the server, and only
// after it has found the slot within its limit. So the slot of a follower that is
// stuck anywhere is dropped, by the watcher or by the server.
type watcher struct {
	*Source
	conn   *pgx.Conn
	sink   follow.Sink
	gate   *gate
	stream *stream

	catalog   catalog
	streaming bool // the stream has opened, and the gap before it is swept
	standby   bool // as in server
	// mark is a look whose place in the WAL the stream has yet to pass.
	mark server
}

// run calls startStream once the publication exists.
func (w *watcher) run(ctx context.Context, startStream func()) error {
	ticker := time.NewTicker(cmp.Or(w.lookPeriod, lookPeriod))
	defer ticker.Stop()
	for opened, started := w.stream.opened, false; ; {
		if err := w.look(ctx); err != nil {
			return err
		}
		if !started && w.catalog.publication.exists {
			started = true
			startStream()
		}
		select {
		case <-opened:
			opened = nil
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *watcher) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	opened, position := signal.Closed(w.stream.opened), w.stream.position.Load()
	now, err := readServer(ctx, w.conn, w.stream.slot)
	if err != nil {
		return fmt.Errorf("look at the server: %w", err)
	}
	w.retained.Store(now.retained)
	if limit := cmp.Or(w.MaxWAL, now.maxWALSize); now.retained > limit {
		return fmt.Errorf("gave up the slot, as it held more than %s of WAL: a transaction is large or has long been open, or the follower is too slow",
			humanize.IBytes(uint64(limit)))
	}
	if opened {
		if err := w.answer(ctx, now, position); err != nil {
			return err
		}
	}
	missed, err := w.readCatalog(ctx)
	if err != nil {
		return fmt.Errorf("read the catalog: %w", err)
	}
	if opened && !w.streaming {
		w.streaming, missed = true, w.Maps
		w.gaps.Add(1)
		w.Logger.Info("the stream is open; sweeping all maps for what came before it", "slot", w.stream.slot)
	}
	if err := w.sweep(ctx, missed); err != nil {
		return err
	}
	if unfollowed := w.sweepUnfollowed(); !unfollowed {
		w.noteProgress(now)
	}
	return nil
}

// answer confirms a position that the stream had reached before the look.
func (w *watcher) answer(ctx context.Context, now server, position uint64) error {
	if now.standby {
		position = 0 // the server counts no standby that confirms nothing
		if !w.standby {
			w.Logger.Warn("synchronous_standby_names would let the follower vouch for commits, so it confirms none, " +
				"and must renew its slot and sweep whenever that is full; name the real standbys there instead of *")
		}
	}
	w.standby = now.standby
	return w.stream.confirm(ctx, position)
}

// readCatalog returns the maps whose table or publication has been altered since the last look.
func (w *watcher) readCatalog(ctx context.Context) (altered []*follow.Map, err error) {
	before := w.catalog
	if w.catalog, err = readCatalog(ctx, w.conn, w.Publication, w.Maps); err != nil {
		return nil, err
	}
	w.stream.decoder.maps.Store(new(w.catalog.mapsByRelation()))
	if altered = w.catalog.alteredSince(before); len(altered) > 0 {
		w.Logger.Info("a table or the publication was altered; sweeping", "maps", fmt.Sprint(altered))
	}
	if problems := w.catalog.problems(); len(problems) > 0 && (before.tables == nil || len(altered) > 0) {
		for _, p := range problems {
			w.Logger.Error("cannot follow: "+p.What, "mend", p.SQL)
		}
	}
	return altered, nil
}

// sweep covers all that was written up to now. Some of that may be in transactions
// that are not visible yet, and that no stream will show.
func (w *watcher) sweep(ctx context.Context, maps []*follow.Map) error {
	if len(maps) == 0 {
		return nil
	}
	writers, err := openWriters(ctx, w.conn)
	if err != nil {
		return fmt.Errorf("list the open transactions: %w", err)
	}
	last := pending{xids: writers, changes: sweepOf(maps), applied: make(chan struct{})}
	if err := w.gate.add(last); err != nil {
		return err
	}
	select {
	case <-last.applied:
	case <-time.After(sweepPatience):
		w.sink.Apply(sweepOf(maps))
	}
	return nil
}

// sweepUnfollowed bounds the age of values while the database takes writes that do not arrive.
func (w *watcher) sweepUnfollowed() (some bool) {
	maps := w.Maps
	if w.streaming {
		maps = slices.DeleteFunc(slices.Clone(maps), w.catalog.covers)
	}
	w.unfollowed.Store(int64(len(maps)))
	if w.pace.blindSweepDue(time.Now(), len(maps) > 0) {
		w.Logger.Warn("sweeping the maps that cannot be followed", "maps", fmt.Sprint(maps))
		w.sink.Apply(sweepOf(maps))
	}
	return len(maps) > 0
}

// noteProgress tells the sink of the latest look that the stream has caught up with.
func (w *watcher) noteProgress(now server) {
	position := w.stream.position.Load()
	if position < w.mark.flushed {
		return
	}
	if position >= now.flushed {
		w.sink.Reached(w.gate.checkedUpTo(now.at))
	} else if !w.mark.at.IsZero() {
		w.sink.Reached(w.gate.checkedUpTo(w.mark.at))
	}
	w.mark = now
}

func sweepOf(maps []*follow.Map) *follow.Changes {
	var changes follow.Changes
	changes.Sweep(maps...)
	return &changes
}
