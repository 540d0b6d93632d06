package front

import (
	"fmt"
	"net"
	"time"

	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/signal"
)

const (
	// maxBuffered caps what one connection keeps waiting: commands, their keys, and a reply that must be seen whole.
	maxBuffered = 512 << 20
	// maxBacklog is how many bytes of hits may wait for a client before its next commands do.
	maxBacklog = 256 << 10
	// maxPauses is how often one batch of commands may stop for the sake of a hit. Each costs up to a round trip.
	maxPauses = 6
)

// ErrLimit is the cause of a connection's end when it has passed a limit.
var ErrLimit = fmt.Errorf("over the limit of %d MiB for one connection's buffers", maxBuffered>>20)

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
	usedAt time.Duration
	queued changes // by the open transaction
	opaque bool

	calls calls
	// blockers and deferred count the calls that block, and those with hits.
	blockers, deferred int
	deferredBytes      int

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
	s.sessions.Add(1)
	signal.Send(s.joined)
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

func (s *session) checkLimit(what string, bytes int) {
	if bytes > maxBuffered && s.err == nil {
		s.err = fmt.Errorf("%s: %w", what, ErrLimit)
	}
}

// close frees those that wait for this session's reads.
func (s *session) close() {
	if s.closed {
		return
	}
	s.closed = true
	s.server.sessions.Add(-1)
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
