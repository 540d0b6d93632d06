package front

import (
	"fmt"
	"net"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/resp"
)

const (
	// maxBuffered caps what all connections keep waiting: commands, their keys, and replies that must
	// be seen whole. Those with no more than fairShare do not count, and are never closed for it.
	maxBuffered, fairShare = 256 << 20, 1 << 20
	// maxBacklog is how many bytes of hits may wait for a client before its next commands do.
	maxBacklog = 256 << 10
	// maxPauses is how often one batch of commands may stop for the sake of a hit. Each costs up to a round trip.
	maxPauses = 6
)

// ErrLimit is the cause of a connection's end when it has passed a limit.
var ErrLimit = fmt.Errorf("this connection keeps too many commands or too long a reply waiting: the limit is %d MiB for all connections", maxBuffered>>20)

// session is one client's connection to a server. It is passive: it takes the bytes
// of either side, and leaves those for each in its buffers.
//
// Replies leave in the order of their commands. A hit behind earlier commands is
// deferred, and checked again at its turn. Only reads are sent after it, so if it
// has gone stale by then, all of them can be asked again.
type session struct {
	front  *Front
	server *Server
	remote string
	// counts says that the session counts keys and announces writes. If not, its owner does.
	counts bool

	state state
	scope []byte // the start of each variant
	// settledAt is when the client last learned of changes that Redis may not have announced yet.
	settledAt time.Duration
	// usedAt is when the server last answered. It may close a connection that looks idle.
	usedAt      time.Duration
	queued      changes // by the open transaction
	queuedBytes int
	opaque      bool

	calls calls
	// blockers and deferred count the calls that block, and those with hits.
	blockers, deferred int
	deferredBytes      int

	buffered int // as the front was last told
	figures  figures

	requests
	responses
	toServer, toClient []byte
	// changed must be announced before toClient is sent.
	changed changes
	err     error
	closed  bool
}

// pause is why the commands in a session's input wait.
type pause struct {
	reason pauseReason
	// For awaitingRedis: the end of what it waits for, and when it gives up.
	done  <-chan struct{}
	until time.Duration
}

// wait returns when an awaitingRedis is over.
func (p pause) wait(clock clock.Clock) {
	timer := time.NewTimer(p.until - clock.Now())
	defer timer.Stop()
	select {
	case <-p.done:
	case <-timer.C:
	}
}

type pauseReason uint8

const (
	running        pauseReason = iota
	awaitingHits               // a command that cannot be sent twice is behind deferred hits
	awaitingClient             // which has not taken its replies
	awaitingRedis              // for an arming, or for another's read of the same key
)

func (s *Server) newSession(conn net.Conn, counts bool) *session {
	session := &session{front: s.front, server: s, remote: remoteOf(conn), counts: counts && !s.config.Sentinel, state: newState}
	session.rescope()
	s.remote.Store(&session.remote)
	if s.sessions.Add(1) == 1 && s.config.OnDemand {
		s.startTracking()
	}
	return session
}

func (s *session) rescope() {
	pool := s.server.shortcut
	pooled := pool != nil && string(s.scope) == pool.scope
	s.scope = s.state.appendScope(append(s.scope[:0], s.server.id...))
	if pooled && (string(s.scope) != pool.scope || s.state.tracking || s.state.uncertain) {
		pool.mixed.Store(true)
	}
}

// idle reports whether the client has all its replies, and is not in the middle of anything.
func (s *session) idle() bool {
	return s.calls.empty() && len(s.input) == 0 && s.long == nil && !s.inFrame && len(s.toClient) == 0 && !s.state.multi && !s.state.watching
}

// account ends the session if it has grown beyond the limit, and passes its counts on.
func (s *session) account() {
	s.figures.flush(s.front)
	bytes := len(s.input) + s.calls.bytes + len(s.withheld) + s.queuedBytes
	if s.long != nil {
		bytes += s.long.Bytes
	}
	if bytes <= fairShare || s.closed {
		bytes = 0
	}
	growth := int64(bytes - s.buffered)
	if s.buffered = bytes; growth == 0 {
		return
	}
	// The one that grows need not be the one that is large.
	if total := s.front.buffered.Add(growth); growth > 0 && s.err == nil && (total > 2*maxBuffered || total > maxBuffered && bytes > maxBuffered/8) {
		s.err = ErrLimit
	}
}

// close frees those that wait for this session's reads.
func (s *session) close() {
	if s.closed {
		return
	}
	s.closed = true
	s.server.sessions.Add(-1)
	s.account()
	for _, c := range s.calls.all() {
		for i := range c.keys {
			s.front.cache.endFill(&c.keys[i].fill, nil)
		}
	}
}

// farewell returns what the client is told when a limit ends its connection.
func farewell(err error) []byte {
	return resp.Value{Kind: resp.Error, Text: "ERR hotkey: " + err.Error()}.Append(nil)
}
