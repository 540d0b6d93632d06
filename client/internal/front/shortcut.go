package front

import (
	"bytes"
	"strconv"
	"sync/atomic"

	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/ring"
)

// Login is the state in which a pool's handshake leaves each of its connections.
type Login struct {
	DB    int
	User  string // empty without an AUTH
	RESP3 bool
}

// shortcut answers GET for a pool without taking one of its connections, which costs several times more than the hit.
type shortcut struct {
	scope, variant string
	// mixed says that a connection has left that scope, so the pool's are no longer alike.
	mixed atomic.Bool
}

func newShortcut(serverID string, login Login) *shortcut {
	pool := state{db: strconv.Itoa(login.DB), resp3: login.RESP3}
	if login.User != "" {
		pool.user = userNamed(login.User)
	}
	scope := pool.appendScope([]byte(serverID))
	return &shortcut{scope: string(scope), variant: string(appendVariant(nil, scope, builtIn["get"], nil))}
}

// Get returns a string that the connections of the server's Login would be served, if
// there is one. It counts the read if told to.
func (s *Server) Get(key string, count bool) (value string, exists, hit bool) {
	f, pool := s.front, s.shortcut
	if pool == nil || pool.mixed.Load() || s.sessions.Load() == 0 || !f.cache.covers(key) {
		return "", false, false
	}
	var l lookUp
	if l.begin(s, s.remote.Load()); !l.leased() || l.proof < s.settled() {
		return "", false, false
	}
	read := readKey{name: key, hash: ring.Hash(key)}
	if read.set = f.cache.store.Peek(key, l.now); read.set == nil {
		return "", false, false
	}
	r := read.set.Value.find(pool.variant, l.tracking, l.now)
	if r == nil || r.bytes() == nil {
		return "", false, false
	}
	if header, rest, _ := bytes.Cut(r.bytes(), []byte("\n")); header[0] == resp.Bulk && len(rest) > 0 {
		value, exists = string(rest[:len(rest)-len("\r\n")]), true // a copy, since go-redis hands it out as bytes too
	}
	if count {
		read.hot = f.Reads.Observe(read.hash, key)
		f.countSize(&read, len(value))
	}
	f.countHit(&read)
	(&figures{commands: 1, hits: 1}).flush(f)
	return value, exists, true
}
