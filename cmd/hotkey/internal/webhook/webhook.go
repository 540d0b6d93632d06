// Package webhook posts the changes of an app's hot set to a URL, in groups and
// at a pace that a chat room can bear. A slow or broken receiver never holds up
// the caller.
package webhook

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/time/rate"

	"github.com/hotkey/hotkey/internal/clock"
)

const (
	// gatherFor lets the changes that have one cause share a post.
	gatherFor = time.Second
	// After burstPosts in quick succession, there is one post in each postEvery.
	burstPosts, postEvery = 5, 10 * time.Second

	retryFor, maxRetryPause = 5 * time.Minute, 30 * time.Second
	// flushFor fits within the 10 s that Docker allows after SIGTERM.
	flushFor = 8 * time.Second
)

// Sender posts changes in the order in which they were added.
type Sender struct {
	receiver *Receiver
	app      string
	note     func(format string, args ...any)
	queue    *queue
	// hurry ends the pauses between posts, and abort the post in flight.
	hurry, abort context.CancelFunc
	done         chan struct{}
}

// Start returns a running Sender, which tells note of posts that fail.
func Start(receiver *Receiver, app string, note func(format string, args ...any)) *Sender {
	s := &Sender{receiver: receiver, app: app, note: note, queue: newQueue(), done: make(chan struct{})}
	var posting, pausing context.Context
	posting, s.abort = context.WithCancel(context.Background())
	pausing, s.hurry = context.WithCancel(posting)
	go func() {
		defer close(s.done)
		s.flush(posting, s.run(posting, pausing))
	}()
	return s
}

// Add queues a change, and never waits.
func (s *Sender) Add(change Change) { s.queue.push(change) }

// Close posts what is queued, for up to 8 s. It fails if there are changes that
// the receiver has neither got nor been told the number of.
func (s *Sender) Close() error {
	defer s.abort()
	defer time.AfterFunc(flushFor, s.abort).Stop()
	s.hurry()
	<-s.done
	if left := s.queue.untold(); left > 0 {
		return fmt.Errorf("%s did not reach the webhook", english.Plural(left, "change", ""))
	}
	return nil
}

// run posts until pausing ends, and returns the post that it was retrying then, if any.
func (s *Sender) run(posting, pausing context.Context) *post {
	pace := rate.NewLimiter(rate.Every(postEvery), burstPosts)
	for s.queue.wait(pausing) && clock.Sleep(pausing, gatherFor) && pace.Wait(pausing) == nil {
		p := s.next()
		if err := s.deliver(posting, pausing, p); err != nil && pausing.Err() != nil {
			return p
		} else if err != nil {
			s.giveUp(p, err)
		}
	}
	return nil
}

// flush posts an unfinished post and then the rest, with no pause between posts.
func (s *Sender) flush(ctx context.Context, p *post) {
	for ; p != nil || s.queue.untold() > 0; p = nil {
		if p == nil {
			p = s.next()
		}
		if err := s.deliver(ctx, ctx, p); err != nil {
			s.giveUp(p, err)
			return
		}
	}
}

func (s *Sender) next() *post {
	changes, dropped := s.queue.take()
	return newPost(s.app, changes, dropped)
}

// deliver tries until the post is taken or refused, retryFor is over, or pausing
// ends. An attempt in flight outlasts pausing, or the receiver would get it twice.
func (s *Sender) deliver(posting, pausing context.Context, p *post) (failure error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.Multiplier, pauses.MaxInterval = 2, maxRetryPause
	// Retry's own error is that of the context once it has ended, which names no cause.
	_, _ = backoff.Retry(pausing, func() (struct{}, error) {
		failure = s.receiver.post(posting, p.body)
		return struct{}{}, failure
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(retryFor), backoff.WithNotify(func(err error, pause time.Duration) {
		s.note("The webhook %v. Trying again in %s.", err, pause.Round(100*time.Millisecond))
	}))
	return failure
}

func (s *Sender) giveUp(p *post, cause error) {
	s.note("The webhook %v. Dropped a post of %s.", cause, english.Plural(p.changes, "change", ""))
	s.queue.countDropped(p.changes + p.dropped)
}
