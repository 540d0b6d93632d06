package apps

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

var errUnlinked = errors.New("its link ended")

// Link is one client of an app.
type Link struct {
	app   *App
	name  string
	push  func(*pb.Down)
	tiers map[*tier]struct{} // under the app's lock
	// unanswered stays high for a client that is stuck, so that others are asked first.
	unanswered atomic.Int64
	scans      scans

	mu      sync.Mutex
	waiting map[uint64]chan<- answer // by deletion; nil once detached
}

// answer is how a client's deletion ended.
type answer struct {
	from *Link
	err  error
}

func (a answer) failure() error { return fmt.Errorf("client %q: %w", a.from.name, a.err) }

// Attach adds a client, which push reaches without blocking. The caller must Detach it.
func (r *Registry) Attach(app, client string, push func(*pb.Down)) *Link {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := r.obtain(app)
	a.seen = time.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.links++
	return &Link{app: a, name: client, push: push, scans: newScans(), tiers: map[*tier]struct{}{}, waiting: map[uint64]chan<- answer{}}
}

// SetTiers replaces the client's tiers. After an error the link must end.
func (l *Link) SetTiers(tiers []*pb.Tier) error {
	ttls := map[tierID]time.Duration{}
	for _, t := range tiers {
		id, ttl := tierID{string(t.GetPrefix()), t.GetStore(), t.GetFilter()}, t.GetTtl().AsDuration()
		if err := id.check(ttl); err != nil {
			return err
		}
		if ttls[id] = max(ttls[id], ttl); len(ttls) > maxTiers {
			return errTooManyTiers
		}
	}
	a := l.app
	a.mu.Lock()
	defer a.mu.Unlock()
	for t := range l.tiers {
		if _, kept := ttls[t.tierID]; !kept {
			a.release(l, t)
		}
	}
	for id, ttl := range ttls {
		if err := a.hold(l, id, ttl); err != nil {
			return err
		}
	}
	close(a.joined)
	a.joined = make(chan struct{})
	return nil
}

// Detach removes the client, and ends the wait for its answers.
func (l *Link) Detach() {
	l.app.mu.Lock()
	for t := range l.tiers {
		l.app.release(l, t)
	}
	l.app.links--
	l.app.mu.Unlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, answers := range l.waiting {
		answers <- answer{l, errUnlinked}
	}
	l.waiting = nil
}

// ask sends a deletion. The channel must have room for the one answer.
func (l *Link) ask(message *pb.Down, answers chan<- answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == nil {
		answers <- answer{l, errUnlinked}
		return
	}
	l.waiting[message.GetDelete().GetId()] = answers
	l.unanswered.Add(1)
	l.push(message)
}

// take ends the wait for a deletion, and returns nil if it had ended already.
func (l *Link) take(id uint64) chan<- answer {
	l.mu.Lock()
	defer l.mu.Unlock()
	answers := l.waiting[id]
	delete(l.waiting, id)
	return answers
}

// Deleted takes the client's answer to a deletion.
func (l *Link) Deleted(outcome *pb.Outcome) {
	if l.unanswered.Add(-1) < 0 {
		l.unanswered.Add(1)
	}
	var err error
	if text := outcome.GetError(); text != "" {
		err = fmt.Errorf("%.300q", text)
	}
	if answers := l.take(outcome.GetId()); answers != nil {
		answers <- answer{l, err}
	}
}
