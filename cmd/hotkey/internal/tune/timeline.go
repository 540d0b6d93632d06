package tune

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/trace"
	"github.com/hotkey/hotkey/detector"
)

const (
	// step stands for the interval of clients' reports: the reads of one step are
	// counted together, and a key that they make hot is cached from the next.
	step = 10 * time.Millisecond

	sortBytes    = 256 << 20 // of reads held back to be put in order
	orderedBytes = 4 << 20   // the same, for a trace that cannot be out of order
	readBytes    = 32        // what a read takes besides its key
)

type read struct {
	at  time.Duration // the start of its step
	key string
}

// timeline puts reads in order within a memory budget, and plays them step by
// step. Within a step it orders by key, so the order of rows leaves no mark.
type timeline struct {
	maxBytes int
	play     func(now time.Duration, report []detector.Access)

	waiting   []read
	bytes     int
	played    time.Duration
	late      int64 // reads that came after their step was played
	firstLate int   // the line of the first
}

func (t *timeline) add(ctx context.Context, at time.Duration, record trace.Record) {
	if at = at.Truncate(step); at < t.played {
		t.late++
		t.firstLate = cmp.Or(t.firstLate, record.Line)
		return
	}
	t.waiting = append(t.waiting, read{at, record.Key})
	if t.bytes += readBytes + len(record.Key); t.bytes > t.maxBytes {
		t.flush(ctx, len(t.waiting)/4+1)
	}
}

// flush plays whole steps, oldest first, until it has played that many reads.
func (t *timeline) flush(ctx context.Context, reads int) {
	slices.SortFunc(t.waiting, func(a, b read) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return strings.Compare(a.key, b.key)
	})
	var report []detector.Access
	done := 0
	for done < reads && ctx.Err() == nil {
		t.played, report = t.waiting[done].at, report[:0]
		for ; done < len(t.waiting) && t.waiting[done].at == t.played; done++ {
			key := t.waiting[done].key
			if len(report) == 0 || report[len(report)-1].Key != key {
				report = append(report, detector.Access{Key: key})
			}
			report[len(report)-1].Count++
			t.bytes -= readBytes + len(key)
		}
		t.play(t.played, report)
	}
	t.waiting = slices.Delete(t.waiting, 0, done)
}
