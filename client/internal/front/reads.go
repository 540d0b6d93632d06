package front

import (
	"cmp"
	"encoding/binary"
	"strings"
	"time"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/ring"
)

// maxMerged caps the hits in one MGET, which may name a large value many times.
const maxMerged = 16 << 20

// lookUp is what the reads of one batch go by. It is taken before any reply set is
// looked at, so that its proof cannot vouch for a set that a push has dropped since.
type lookUp struct {
	begun    bool
	now      time.Duration
	tracking *tracking // nil if this connection cannot use the cache
	// proof is when the latest answered ping was sent, and pong is closed at the next answer.
	proof   time.Duration
	pong    <-chan struct{}
	variant []byte
}

// begin is for a connection that leads to remote, or to wherever the tracking connection does if that is nil.
func (l *lookUp) begin(server *Server, remote *string) {
	if !server.wanted.Load() {
		server.wanted.Store(true)
	}
	l.begun, l.now = true, server.front.Clock.Now()
	if l.tracking = server.tracking.Load(); l.tracking == nil || remote != nil && l.tracking.remote != *remote {
		l.tracking = nil
		return
	}
	l.pong = *l.tracking.pong.Load()
	l.proof = time.Duration(l.tracking.proven.Load())
}

func (s *session) beginLookUp() *lookUp {
	if !s.lookUp.begun {
		s.lookUp.begin(s.server, &s.remote)
	}
	return &s.lookUp
}

func (l *lookUp) leased() bool { return l.tracking != nil && l.now < l.proof+lease.Term }

// takeRead handles a command whose reply may be cached, and reports false if it has to wait.
func (s *session) takeRead(command *command, args []string, request []byte) bool {
	names, options := args[1:2], args[2:]
	if command.name == "mget" {
		names, options = args[1:], nil
	}
	s.keys = s.keys[:0]
	covered := 0
	for _, name := range names {
		s.keys = append(s.keys, readKey{name: name, hash: ring.Hash(name)})
		if s.front.cache.covers(name) {
			covered++
		}
	}
	hits, bytes := 0, 0
	if covered > 0 && s.mayUseCache(command, names) {
		if s.backlog() >= maxBacklog {
			s.pause = pause{reason: awaitingClient}
			return false
		}
		s.lookUp.variant = appendVariant(s.lookUp.variant[:0], s.scope, command, options)
		if hits, bytes = s.findAll(covered); s.pause.reason != running {
			s.pauses++
			return false
		}
	}
	s.figures.commands++
	s.figures.misses += covered - hits
	if hits == len(names) && s.calls.empty() {
		s.countReads(s.keys)
		s.serve(command, s.keys, nil)
		return true
	}
	s.deferredBytes += bytes
	s.ask(s.enqueue(command, request, hits), request)
	return true
}

func (s *session) mayUseCache(command *command, keys []string) bool {
	if s.blockers > 0 || !s.state.plain() {
		return false
	}
	if command.name == "mget" && s.state.subscribed() { // messages can come between its values
		return false
	}
	l := s.beginLookUp()
	if l.tracking == nil || l.now-s.usedAt > l.tracking.keepAlive {
		return false
	}
	// A Redis Cluster refuses keys of different slots, and the reply must say so.
	return !l.tracking.cluster || sameHashTag(keys)
}

func sameHashTag(keys []string) bool {
	tag := func(key string) string {
		_, rest, _ := strings.Cut(key, "{")
		if inner, _, closed := strings.Cut(rest, "}"); closed && inner != "" {
			return inner
		}
		return key
	}
	for _, key := range keys[1:] {
		if tag(key) != tag(keys[0]) {
			return false
		}
	}
	return true
}

func appendVariant(buf, scope []byte, command *command, options []string) []byte {
	buf = append(append(buf, scope...), command.name...)
	for _, option := range options {
		buf = append(binary.AppendUvarint(append(buf, ' '), uint64(len(option))), option...)
	}
	return buf
}

// findAll looks up s.keys, of which so many are under the prefixes, and returns the number and size of the hits.
func (s *session) findAll(covered int) (hits, bytes int) {
	mayDefer := s.pauses < maxPauses || s.calls.empty()
	for i := range s.keys {
		key := &s.keys[i]
		if covered < len(s.keys) && !s.front.cache.covers(key.name) {
			continue
		}
		if r := s.find(key); r != nil && mayDefer && bytes < maxMerged {
			key.hit, hits, bytes = r, hits+1, bytes+len(r.bytes())
		}
	}
	return hits, bytes
}

// find returns a key's reply. Failing that it prepares for one, and may pause the session.
func (s *session) find(key *readKey) *reply {
	l, cache := &s.lookUp, s.front.cache
	key.set = cache.store.Peek(key.name, l.now)
	served := key.set != nil
	if !served && cache.config.Keep == client.KeepHot && s.front.Core.Hot.Find(key.hash, key.name) == nil {
		return nil
	}
	if !l.leased() {
		l.tracking.nudge()
		return nil
	}
	if !served {
		if key.set = cache.open(key.name, l.now); key.set == nil {
			return nil
		}
	}
	if r := key.set.Value.find(view(l.variant), l.tracking, l.now); r != nil {
		switch {
		case !served, r.failed(): // until the hold is granted, nothing says that the key was not written since
		case r.frame.Load() == nil:
			s.await(r.done, r.sent)
		case l.proof < s.settledAt:
			l.tracking.nudge()
			s.await(l.pong, cmp.Or(time.Duration(l.tracking.busySince.Load()), l.now))
		default:
			return r
		}
		return nil
	}
	switch a := key.set.Value.arm(l.tracking, s.state.db, l.now); {
	case a == nil:
	case !signal.Closed(a.done):
		if s.front.Core.Hot.Find(key.hash, key.name) != nil { // a cold read must be no slower than without us
			s.await(a.done, a.sent)
		}
	case l.now < a.expires:
		key.armed = a
	}
	return nil
}

func (s *session) await(done <-chan struct{}, sent time.Duration) {
	until := sent + patience + time.Duration(s.server.sessions.Load())*patiencePerSession
	if s.pauses < maxPauses && s.lookUp.now < until {
		s.pause = pause{awaitingRedis, done, until}
	}
}

// ask sends the server what a call lacks.
func (s *session) ask(c *call, request []byte) {
	if c.hits == 0 {
		s.toServer = extend(s.toServer, request)
	} else if c.forwarded {
		s.toServer = resp.AppendHeader(s.toServer, resp.Array, 1+len(c.keys)-c.hits)
		s.toServer = resp.Value{Kind: resp.Bulk, Text: "MGET"}.Append(s.toServer)
	}
	for i := range c.keys {
		key := &c.keys[i]
		if key.armed != nil {
			key.fill = s.front.cache.beginFill(key.set, view(s.lookUp.variant), key.armed, s.lookUp.now)
		}
		if c.hits > 0 && key.hit == nil {
			s.toServer = resp.Value{Kind: resp.Bulk, Text: key.name}.Append(s.toServer)
		}
	}
}

// stillFresh reports whether the hits of a deferred call may be served now.
func (s *session) stillFresh(c *call) bool {
	l := s.beginLookUp()
	if s.abandoned {
		return true
	}
	for _, key := range c.keys {
		if r := key.hit; r != nil && (!l.leased() || r.tracking != l.tracking || l.now >= r.expires || s.front.cache.store.Peek(key.name, l.now) != key.set) {
			return false
		}
	}
	return true
}

// serve answers a read from its hits, and from the server's replies for its other keys.
func (s *session) serve(command *command, keys []readKey, others [][]byte) {
	if command.name == "mget" {
		s.toClient = resp.AppendHeader(s.toClient, resp.Array, len(keys))
	}
	for i := range keys {
		key := &keys[i]
		var frame []byte
		if key.hit != nil {
			frame = key.hit.bytes()
			s.figures.hits++
			s.front.countHit(key)
		} else {
			frame, others = others[0], others[1:]
			s.front.cache.endFill(&key.fill, frame)
		}
		s.countSize(key, frame, len(frame))
		s.toClient = extend(s.toClient, frame)
	}
}
