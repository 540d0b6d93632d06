package front

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/resp"
)

// responses is a session's state on the way back from the server.
type responses struct {
	scanner resp.Scanner
	// The frame in progress: its first byte, its length so far, and its bytes while they are withheld.
	inFrame  bool
	kind     byte
	length   int
	withheld []byte
	// streaming says that its bytes go to the client as they come.
	streaming bool
	// unwanted is how many replies are to be dropped, because their reads were asked again.
	unwanted int
	elements [][]byte
}

// fromServer takes the next bytes that the server has sent. Unless it may block, it
// stops before a frame that is to be rewritten, and returns the rest.
func (s *session) fromServer(data []byte, mayBlock bool) (rest []byte) {
	defer s.account()
	s.lookUp.begun, s.usedAt = false, s.front.Clock.Now()
	for len(data) > 0 && s.err == nil {
		if !s.inFrame {
			if s.opaque && s.calls.empty() {
				s.toClient = extend(s.toClient, data)
				break
			}
			s.inFrame, s.kind, s.length = true, data[0], 0
		}
		if !mayBlock && s.rewrites() {
			return data
		}
		n, done, err := s.scanner.Scan(data)
		if err != nil {
			s.err = fmt.Errorf("the server does not speak Redis's protocol: %w", err)
			break
		}
		s.takePiece(data[:n], done)
		data = data[n:]
	}
	s.resume()
	return nil
}

// rewrites reports whether the frame in progress may name servers.
func (s *session) rewrites() bool {
	c, config := s.calls.first(), &s.server.config
	return config.Rewrite != nil && (config.Sentinel || resp.IsError(s.kind) || c != nil && c.args != nil && namesServers(c.args[0]))
}

func (s *session) takePiece(piece []byte, last bool) {
	s.length += len(piece)
	switch {
	case s.streaming:
		s.toClient = extend(s.toClient, piece)
	case !last && !s.needsWhole():
		s.toClient = extend(extend(s.toClient, s.withheld), piece)
		s.streaming, s.withheld = true, recycle(s.withheld)
	case !last || len(s.withheld) > 0:
		s.withheld = extend(s.withheld, piece)
		piece = s.withheld
	}
	if !last {
		return
	}
	if s.streaming {
		piece = nil
	}
	s.takeFrame(piece)
	s.inFrame, s.streaming, s.withheld = false, false, recycle(s.withheld)
}

// needsWhole reports whether the frame in progress must wait for its end.
func (s *session) needsWhole() bool {
	c := s.calls.first()
	switch {
	case c == nil, s.unwanted > 0, s.kind == resp.Push, s.kind == resp.Status, resp.IsError(s.kind), s.state.subscribed() && !s.state.resp3,
		c.hits > 0, c.args != nil && c.command.name != "exec":
		return true
	}
	wanted := c.command.name == "mget" || len(c.keys) == 1 && c.keys[0].fill.reply != nil
	return wanted && int64(s.length) <= s.front.cache.maxSetBytes()
}

// takeFrame handles a whole frame, which is nil if it has been passed on already.
func (s *session) takeFrame(frame []byte) {
	c := s.calls.first()
	if s.unasked(c) && (s.kind == resp.Push || firstWord(frame) != "pong") {
		s.takeMessage(c, firstWord(frame), frame)
	} else {
		s.takeReply(c, frame)
	}
	s.serveDeferred()
}

// unasked reports whether the frame in progress may be a message, which answers no command by its place.
func (s *session) unasked(next *call) bool {
	subscribing := next != nil && next.args != nil && isSubscription(next.command.name)
	return s.kind == resp.Push || s.kind == resp.Array && !s.state.resp3 && (s.state.subscribed() || subscribing)
}

func (s *session) takeMessage(next *call, word string, frame []byte) {
	if isSubscription(word) {
		left := s.state.countSubscriptions(word, frame)
		if s.state.accepted = true; next != nil && next.command.name == word {
			if next.acks--; next.acks == 0 || next.acks < 0 && left == 0 {
				s.retire(next)
			}
		}
	} else if config := s.server.config; config.Sentinel && config.Rewrite != nil {
		frame = config.Rewrite(nil, frame)
	} else {
		advance(&s.front.heardAt, s.usedAt)
	}
	s.toClient = extend(s.toClient, frame)
}

func (s *session) takeReply(c *call, frame []byte) {
	failed := resp.IsError(s.kind)
	switch {
	case s.unwanted > 0:
		s.unwanted--
		return
	case c == nil: // such as the server's reason for closing
		s.toClient, s.opaque = extend(s.toClient, frame), true
		return
	case c.hits > 0 && !failed && !s.stillFresh(c):
		c.forwarded = false
		s.askAgain()
		return
	}
	if !failed {
		if s.state.accepted = true; c.uncounted {
			s.countReads(c.keys)
			s.countWrites(c.written, 0)
		}
	}
	s.follow(c, frame)
	if failed || frame == nil || !s.takeValues(c, frame) {
		if rewrite := s.server.config.Rewrite; rewrite != nil && failed {
			frame = rewrite(nil, frame)
		} else if rewrite != nil && c.args != nil && namesServers(c.args[0]) && !s.state.multi {
			frame = rewrite(c.args, frame)
		}
		if s.toClient = extend(s.toClient, frame); len(c.keys) == 1 && !failed {
			s.countSize(&c.keys[0], frame, s.length)
		}
	}
	s.retire(c)
}

// takeValues keeps and passes on the reply to a read that may be cached, and reports whether it was one.
func (s *session) takeValues(c *call, frame []byte) bool {
	if c.command.kind != cached || s.state.multi || len(c.keys) == 0 {
		return false
	}
	values, whole := s.elements[:0], true
	if c.command.name == "mget" {
		values, whole = resp.Elements(values, frame)
	} else {
		values = append(values, frame)
	}
	if whole = whole && len(values) == len(c.keys)-c.hits; whole {
		s.serve(c.command, c.keys, values)
	}
	if clear(values); cap(values) <= 64 {
		s.elements = values
	}
	return whole
}

// follow applies what a reply says of the connection's state, and of changes to keys.
func (s *session) follow(c *call, frame []byte) {
	name, changed := c.command.name, c.changes
	if s.state.multi && string(frame) == "+QUEUED\r\n" {
		s.queued.add(changed)
		s.queuedBytes += bytesOf(changed.keys)
		if c.command.kind == stateful && name != "unwatch" {
			s.state.uncertain, s.opaque = true, s.opaque || isSubscription(name)
			s.rescope()
		}
		return
	}
	s.state.asking = false
	if c.command.kind == stateful {
		if name == "exec" {
			changed = s.queued
		}
		if s.state.follow(name, c.args, s.kind); !s.state.multi {
			s.queued, s.queuedBytes = changes{}, 0
		}
		s.rescope()
	}
	// A script that fails may have written first.
	if resp.IsError(s.kind) && (!changed.unnamed || name == "exec" || refused(frame)) {
		return
	}
	if c.command.kind == blocking && s.kind != resp.Null && string(frame) != "*-1\r\n" {
		advance(&s.front.heardAt, s.usedAt)
	}
	if changed.unnamed || c.command.kind == blocking {
		s.settledAt = s.usedAt
	}
	if changed.named() {
		if s.front.cache.discard(changed); s.counts {
			s.changed.add(changed)
		}
	}
}

// refused reports whether an error says that the command did not run at all. It goes
// by Redis's very words, because a script can return any error.
func refused(frame []byte) bool {
	return slices.ContainsFunc([]string{"NOAUTH Authentication required", "NOSCRIPT No matching script", "ERR unknown command '", "ERR unknown subcommand '"},
		func(words string) bool { return strings.HasPrefix(view(frame[1:]), words) })
}

// serveDeferred serves the hits whose turn has come.
func (s *session) serveDeferred() {
	for c := s.calls.first(); c != nil && !c.forwarded; c = s.calls.first() {
		if !s.stillFresh(c) {
			s.askAgain()
			return
		}
		s.serve(c.command, c.keys, nil)
		s.retire(c)
	}
}

// askAgain sends all the reads that wait, whole and in order, since the first one's hit has gone stale.
func (s *session) askAgain() {
	for _, c := range s.calls.all() {
		if c.forwarded {
			s.unwanted++
		}
		s.figures.misses += c.hits
		for i := range c.keys {
			c.keys[i].hit = nil
		}
		c.hits, c.forwarded = 0, true
		s.toServer = append(s.toServer, c.text[:c.request]...)
	}
	s.deferred, s.deferredBytes = 0, 0
}

// retire takes the first call off the queue.
func (s *session) retire(c *call) {
	for i := range c.keys {
		if key := &c.keys[i]; key.hit != nil {
			s.deferredBytes -= len(key.hit.bytes())
		} else {
			s.front.cache.endFill(&key.fill, nil)
		}
	}
	if c.hits > 0 {
		s.deferred--
	}
	if c.blocks {
		s.blockers--
	}
	s.calls.pop()
}
