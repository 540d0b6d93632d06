package confirm

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

var errUnanswered = errors.New("no answer yet")

// Reply is where one node's answer goes.
type Reply struct {
	to  *replies
	nth int
}

// Give passes the answer on, unless the writer has stopped waiting. It never blocks. Call it once.
func (r Reply) Give(answer error) {
	r.to.mu.Lock()
	defer r.to.mu.Unlock()
	if r.to.missing == 0 {
		return
	}
	r.to.answers[r.nth] = answer
	if r.to.missing--; r.to.missing == 0 {
		close(r.to.complete)
	}
}

// replies gathers the answers to requests that were sent together, and wakes their writer once.
type replies struct {
	complete chan struct{}

	mu      sync.Mutex
	answers []error
	missing int
}

func expect(n int) *replies {
	return &replies{complete: make(chan struct{}), answers: slices.Repeat([]error{errUnanswered}, n), missing: n}
}

// wait returns an answer for each request. For one that has not come, it is why the wait ended.
func (r *replies) wait(ctx context.Context, timeout time.Duration) []error {
	defer time.AfterFunc(timeout, func() { r.end(ErrTooSlow) }).Stop()
	select {
	case <-r.complete:
	case <-ctx.Done():
		r.end(context.Cause(ctx))
	}
	return r.answers
}

func (r *replies) end(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.missing == 0 {
		return
	}
	for i, answer := range r.answers {
		if errors.Is(answer, errUnanswered) {
			r.answers[i] = cause
		}
	}
	r.missing = 0
	close(r.complete)
}
