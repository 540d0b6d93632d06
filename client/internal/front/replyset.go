package front

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/client/internal/keymap"
	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/signal"
)

const (
	// About what a set, and each reply, takes besides its text.
	setBytes, replyBytes = 1000, 400
	// patience is how long after it was sent others wait for a read or for an arming. Its reply can queue
	// behind a command of every connection, here and in Redis, so each adds to that. If they gave
	// up sooner, all would go to Redis just when it is busiest.
	patience, patiencePerSession = 100 * time.Millisecond, 200 * time.Microsecond
	// tryAgainAfter follows a refusal to arm a key, or a reply that could not be kept.
	tryAgainAfter = time.Second
)

// replySet has the replies about one key since it last changed. A reply is named by
// its variant: the server, database, user, protocol, command and other arguments.
type replySet struct {
	key     string
	attempt *attempt
	// Most keys are read in one way, so only further variants need a map. Both change under mu.
	first  atomic.Pointer[reply]
	others atomic.Pointer[keymap.Map[reply]]

	mu      sync.Mutex
	armings []*arming
	bytes   int64
}

// arming is a PTTL on a tracking connection. Once it is answered, Redis tells of the key's next change.
type arming struct {
	key, db  string
	tracking *tracking
	sent     time.Duration
	done     chan struct{}
	// Set before done is closed: when the key expires, or 0 if it was not armed.
	expires time.Duration
}

// reply is the answer to a read that was sent after its key was armed.
type reply struct {
	variant       string
	tracking      *tracking
	sent, expires time.Duration
	// done is closed when the read has ended. frame stays nil if it failed.
	done  chan struct{}
	frame atomic.Pointer[[]byte]
}

func newReplySet(key string, try *attempt) *replySet {
	return &replySet{key: strings.Clone(key), attempt: try}
}

func (s *replySet) get(variant string) *reply {
	if r := s.first.Load(); r == nil || r.variant == variant {
		return r
	}
	if others := s.others.Load(); others != nil {
		return others.Get(variant)
	}
	return nil
}

func (s *replySet) put(r *reply) {
	if first := s.first.Load(); first == nil || first.variant == r.variant {
		s.first.Store(r)
		return
	}
	if s.others.Load() == nil {
		s.others.Store(keymap.New[reply]())
	}
	s.others.Load().Set(r.variant, r)
}

// find returns a reply that is young enough, or a read that is in flight or has just failed. It takes no lock.
func (s *replySet) find(variant string, via *tracking, now time.Duration) *reply {
	r := s.get(variant)
	if r == nil || r.tracking != via || now >= r.expires {
		return nil
	}
	if r.frame.Load() == nil && (now >= r.sent+lease.Term || r.failed() && now >= r.sent+tryAgainAfter) {
		return nil
	}
	return r
}

// arm returns the key's arming in a database, which it begins if need be. It may return nil.
func (s *replySet) arm(via *tracking, db string, now time.Duration) *arming {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armings = slices.DeleteFunc(s.armings, func(a *arming) bool { return a.over(now) })
	for _, a := range s.armings {
		if a.tracking == via && a.db == db {
			return a
		}
	}
	a := &arming{key: s.key, db: db, tracking: via, sent: now, done: make(chan struct{})}
	if !via.request(a) {
		return nil
	}
	s.armings = append(s.armings, a)
	return a
}

func (a *arming) over(now time.Duration) bool {
	switch {
	case a.tracking.ended.Load():
		return true
	case !signal.Closed(a.done):
		return false
	case a.expires == 0:
		return now >= a.sent+tryAgainAfter
	}
	return now >= a.expires
}

// settle records the answer to PTTL, which is in milliseconds, or negative for no expiry.
func (a *arming) settle(armed bool, ttl int64) {
	if armed && ttl >= 0 && ttl < clock.Forever.Milliseconds() {
		a.expires = max(1, a.sent+time.Duration(ttl-1)*time.Millisecond)
	} else if armed {
		a.expires = clock.Forever
	}
	close(a.done)
}

// fill is a read whose reply is to be kept.
type fill struct {
	set   *storedSet
	reply *reply
}

// beginFill makes a read the one that others wait for. Its reply is nil if there is one already, or no room.
func (c *cache) beginFill(stored *storedSet, variant string, armed *arming, now time.Duration) fill {
	s := stored.Value
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.find(variant, armed.tracking, now) != nil {
		return fill{}
	}
	growth := replyBytes + int64(len(variant))
	if old := s.get(variant); old != nil {
		growth = -int64(len(old.bytes()))
	}
	if !c.grow(stored, growth, now) {
		return fill{}
	}
	r := &reply{variant: strings.Clone(variant), tracking: armed.tracking, sent: now, expires: min(now+c.config.MaxAge, armed.expires), done: make(chan struct{})}
	s.put(r)
	return fill{stored, r}
}

// endFill keeps a read's reply, unless frame is nil, and wakes those that wait for it.
func (c *cache) endFill(f *fill, frame []byte) {
	if f.reply == nil {
		return
	}
	s := f.set.Value
	s.mu.Lock()
	if frame != nil && c.grow(f.set, int64(len(frame)), f.reply.sent) {
		f.reply.frame.Store(new(slices.Clone(frame)))
	}
	s.mu.Unlock()
	close(f.reply.done)
	*f = fill{}
}

// grow accounts for more bytes in a set, if it has room. A full set that is old
// enough to hold dead replies is dropped, so that those that are read now get in.
func (c *cache) grow(stored *storedSet, bytes int64, now time.Duration) bool {
	s := stored.Value
	if s.bytes+bytes > c.maxSetBytes() {
		if now > s.attempt.began+c.config.MaxAge {
			c.store.Discard([]string{s.key}, nil)
		}
		return false
	}
	s.bytes += bytes
	c.store.Grow(s.key, stored, bytes)
	return true
}

func (r *reply) failed() bool { return signal.Closed(r.done) && r.frame.Load() == nil }

func (r *reply) bytes() []byte {
	if frame := r.frame.Load(); frame != nil {
		return *frame
	}
	return nil
}
