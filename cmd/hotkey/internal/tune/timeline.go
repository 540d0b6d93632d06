package tune

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/trace"
)

const (
	// step stands for the interval of clients' reports: the reads of one step are
	// counted together, and a key that they make hot is cached from the next.
	step           = 10 * time.Millisecond
	stepsPerSecond = int64(time.Second / step)

	sortBytes    = 256 << 20 // of rows held back to be put in order
	orderedBytes = 4 << 20   // the same, for a trace that cannot be out of order
	rowBytes     = 32        // what a row takes besides its key
)

type row struct {
	at    time.Duration // the start of its step
	key   string
	count uint32
	write bool
}

// use is what happened to one key in one step.
type use struct {
	key           string
	reads, writes int64
}

// timeline puts rows in order within a memory budget, and plays them step by
// step. Within a step it orders by key, so the order of rows leaves no mark.
type timeline struct {
	maxBytes int
	play     func(now time.Duration, uses []use)
	// wholeSeconds is true until a time with a fraction is added.
	wholeSeconds bool

	waiting   []row
	bytes     int
	played    time.Duration
	late      int64 // reads and writes that came after their step was played
	firstLate int   // the line of the first
	parts     [stepsPerSecond][]use
}

func (t *timeline) add(ctx context.Context, at time.Duration, record trace.Record) {
	t.wholeSeconds = t.wholeSeconds && at%time.Second == 0
	if at = at.Truncate(step); at < t.played {
		t.late += int64(record.Count)
		t.firstLate = cmp.Or(t.firstLate, record.Line)
		return
	}
	t.waiting = append(t.waiting, row{at, record.Key, record.Count, record.Write})
	if t.bytes += rowBytes + len(record.Key); t.bytes > t.maxBytes {
		t.flush(ctx, len(t.waiting)/4+1)
	}
}

// flush plays whole steps, oldest first, until it has played that many rows.
func (t *timeline) flush(ctx context.Context, rows int) {
	slices.SortFunc(t.waiting, func(a, b row) int { return cmp.Compare(a.at, b.at) })
	var uses []use
	done := 0
	for done < rows && ctx.Err() == nil {
		start := done
		for t.played = t.waiting[start].at; done < len(t.waiting) && t.waiting[done].at == t.played; done++ {
			t.bytes -= rowBytes + len(t.waiting[done].key)
		}
		if uses = sum(uses[:0], t.waiting[start:done]); t.wholeSeconds {
			t.playSecond(uses)
		} else {
			t.play(t.played, uses)
		}
	}
	t.waiting = slices.Delete(t.waiting, 0, done)
}

// sum appends one use for each key of the rows.
func sum(uses []use, rows []row) []use {
	slices.SortFunc(rows, func(a, b row) int { return strings.Compare(a.key, b.key) })
	for i, r := range rows {
		if i == 0 || r.key != rows[i-1].key {
			uses = append(uses, use{key: r.key})
		}
		if u := &uses[len(uses)-1]; r.write {
			u.writes += int64(r.count)
		} else {
			u.reads += int64(r.count)
		}
	}
	return uses
}

// playSecond deals each key's uses evenly to the steps of their second, so that a
// key that turns hot serves the rest of them. The clock stands still meanwhile,
// which leaves them in the windows where the trace has them.
func (t *timeline) playSecond(uses []use) {
	for _, u := range uses {
		n := min(max(u.reads, u.writes), stepsPerSecond)
		for i := range n {
			part := &t.parts[i*stepsPerSecond/n]
			*part = append(*part, use{u.key, u.reads*(i+1)/n - u.reads*i/n, u.writes*(i+1)/n - u.writes*i/n})
		}
	}
	for i, part := range t.parts {
		if len(part) > 0 {
			t.play(t.played, part)
			t.parts[i] = part[:0]
		}
	}
}
