package tune

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/replay"
	"github.com/hotkey/hotkey/cmd/hotkey/internal/trace"
)

const (
	// stepLength stands for the interval of clients' reports: the reads of one step are
	// counted together, and a key that they make hot is cached from the next.
	stepLength     = 10 * time.Millisecond
	stepsPerSecond = int64(time.Second / stepLength)

	sortBytes    = 256 << 20 // of rows held back to be put in order
	orderedBytes = 4 << 20   // the same, for a trace that cannot be out of order
	rowBytes     = 32        // what a row takes besides its key

	batchUses = 16 << 10 // that are played at once
)

// step is what happened in one stepLength.
type step struct {
	at   time.Duration
	uses []use
}

// timeline puts rows in order within a memory budget, and plays them step by
// step. Within a step it orders by key, so the order of rows leaves no mark.
type timeline struct {
	maxBytes int
	clients  uint64
	play     func([]step)
	// wholeSeconds is true until a time with a fraction is added.
	wholeSeconds bool

	waiting   []row
	bytes     int
	turn      uint64 // reads so far, which go to the clients in turn
	played    time.Duration
	late      int64 // reads and writes that came after their step was played
	firstLate int   // the line of the first
	parts     [stepsPerSecond][]use
	// batch is the steps that are about to be played, and uses is their memory.
	batch []step
	uses  []use
}

func (t *timeline) add(ctx context.Context, at time.Duration, record trace.Record) {
	t.wholeSeconds = t.wholeSeconds && at%time.Second == 0
	if at < t.played {
		t.late += int64(record.Count)
		t.firstLate = cmp.Or(t.firstLate, record.Line)
		return
	}
	t.waiting = append(t.waiting, row{at, record.Key, record.Count, uint16(replay.Reader(record, 0, t.clients)), record.Client != "", record.Write})
	if t.bytes += rowBytes + len(record.Key); t.bytes > t.maxBytes {
		t.flush(ctx, len(t.waiting)/4+1)
	}
}

// flush plays whole steps, oldest first, until it has played that many rows.
func (t *timeline) flush(ctx context.Context, rows int) {
	slices.SortFunc(t.waiting, func(a, b row) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return byKey(a, b)
	})
	var uses []use
	done := 0
	for done < rows && ctx.Err() == nil {
		start := done
		for t.played = t.waiting[start].at.Truncate(stepLength); done < len(t.waiting) && t.waiting[done].at < t.played+stepLength; done++ {
			t.take(&t.waiting[done])
		}
		if uses = sum(uses[:0], t.waiting[start:done]); t.wholeSeconds {
			t.playSecond(uses)
		} else {
			t.queue(uses)
		}
	}
	t.playBatch() // now, as its uses point into the rows
	t.waiting = slices.Delete(t.waiting, 0, done)
}

func (t *timeline) queue(uses []use) {
	start := len(t.uses)
	t.uses = append(t.uses, uses...)
	if t.batch = append(t.batch, step{t.played, t.uses[start:]}); len(t.uses) >= batchUses {
		t.playBatch()
	}
}

func (t *timeline) playBatch() {
	t.play(t.batch)
	t.batch, t.uses = t.batch[:0], t.uses[:0]
}

// take deals a row that is about to be played, as a replay would.
func (t *timeline) take(r *row) {
	t.bytes -= rowBytes + len(r.key)
	if !r.write && !r.named {
		r.client, t.turn = uint16(t.turn%t.clients), t.turn+uint64(r.count)
	}
}

// playSecond deals each key's uses evenly to the steps of their second, so that a
// key that turns hot serves the rest of them. The clock stands still meanwhile,
// which leaves them in the windows where the trace has them.
func (t *timeline) playSecond(uses []use) {
	for _, u := range uses {
		n := min(max(u.reads, u.writes), stepsPerSecond)
		for i := range n {
			part := &t.parts[i*stepsPerSecond/n]
			before := u.reads * i / n
			*part = append(*part, use{u.key, u.hash, u.reads*(i+1)/n - before, u.writes*(i+1)/n - u.writes*i/n, u.rows, before})
		}
	}
	for i, part := range t.parts {
		if len(part) > 0 {
			t.queue(part)
			t.parts[i] = part[:0]
		}
	}
}
