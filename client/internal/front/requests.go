package front

import (
	"strings"

	"github.com/hotkey/hotkey/client"
	"github.com/hotkey/hotkey/internal/rediskeys"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/ring"
)

// maxHeld is the longest part of a command that waits for its rest. A longer one flows through.
const maxHeld = 16 << 10

// requests is a session's state on the way to the server.
type requests struct {
	input     []byte // not taken yet
	long      *resp.LongCommand
	pause     pause
	abandoned bool // reads must not be asked again, since writes have followed them
	pauses    int  // in this batch, which ends when input is empty
	lookUp    lookUp

	// These are room for one command.
	args []string
	keys []readKey
	name nameBuffer
	last struct {
		table    *commandTable
		spelling []byte
		command  *command
	}
}

// fromClient takes the next bytes that the client has sent.
func (s *session) fromClient(data []byte) {
	if s.settledAt = max(s.settledAt, s.server.settled()); len(s.input) == 0 {
		s.input = append(s.input, data[s.take(data):]...)
	} else {
		s.input = append(s.input, data...)
		s.resume()
	}
	s.account()
}

// release gives up on hits, for a client that will read no reply. Without the front,
// the server would have had all its commands by now.
func (s *session) release() {
	if s.pause.reason != running {
		s.toServer, s.input, s.pause, s.opaque = extend(s.toServer, s.input), nil, pause{}, true
		s.abandoned = true
	}
}

// resume goes on with the input, unless that still has to wait.
func (s *session) resume() {
	switch p := s.pause; {
	case len(s.input) == 0,
		p.reason == awaitingHits && s.deferred > 0,
		p.reason == awaitingClient && s.backlog() >= maxBacklog,
		p.reason == awaitingRedis && !signal.Closed(p.done) && s.front.Clock.Now() < p.until:
		return
	}
	if s.input = s.input[s.take(s.input):]; len(s.input) == 0 {
		s.input = nil
	}
	s.account()
}

func (s *session) backlog() int { return len(s.toClient) + s.deferredBytes }

// take handles the commands in buf as far as it can, and returns their length.
func (s *session) take(buf []byte) (taken int) {
	s.pause, s.lookUp.begun = pause{}, false
	for taken < len(buf) && s.err == nil {
		n := s.takeOne(buf[taken:])
		if taken += n; n == 0 {
			break
		}
	}
	if s.pause.reason == running {
		s.pauses = 0
	}
	if clear(s.args[:cap(s.args)]); cap(s.args) > 64 {
		s.args, s.keys = nil, nil
	}
	return taken
}

func (s *session) takeOne(buf []byte) (n int) {
	switch {
	case s.opaque:
		s.toServer = extend(s.toServer, buf)
		return len(buf)
	case s.long != nil:
		return s.takeLong(buf)
	}
	var err error
	s.args, n, err = resp.ParseCommand(s.args[:0], buf)
	switch {
	case n > 0 && len(s.args) == 0:
		s.toServer = extend(s.toServer, buf[:n])
	case n > 0 && !s.takeCommand(s.args, buf[:n]):
		return 0
	case n == 0 && (err != nil || len(buf) >= maxHeld && buf[0] == resp.Array) && s.hitsServed():
		// The server has the last word on what is irregular.
		if s.opaque = err != nil; !s.opaque {
			s.long = &resp.LongCommand{MaxArg: client.MaxKeyLen}
		}
		return s.takeOne(buf)
	}
	return n
}

func (s *session) takeLong(buf []byte) int {
	n, done, err := s.long.Feed(buf)
	s.toServer = extend(s.toServer, buf[:n])
	switch {
	case err != nil:
		s.long, s.opaque = nil, true
		return n + s.takeOne(buf[n:])
	case done:
		args := s.long.Args
		command := s.classify(args)
		s.long = nil
		// Its long arguments are lost, and one may be the name of a user.
		s.state.uncertain = s.state.uncertain || command.name == "auth" || command.name == "hello"
		s.forward(command, args, nil)
	}
	return n
}

// classify returns the command that args are, and puts its name there in lower case.
func (s *session) classify(args []string) *command {
	table := s.server.commands.Load()
	if last := &s.last; last.table != table || args[0] != string(last.spelling) { // a pipeline mostly repeats one
		last.table, last.command = table, table.lookUp(args[0], &s.name)
		last.spelling = append(last.spelling[:0], args[0][:s.name.length]...)
	}
	command := s.last.command
	if args[0] = view(s.name.bytes[:s.name.length]); command.hasSubcommands && len(args) > 1 {
		return table.subcommand(command, args[1])
	}
	return command
}

// hitsServed reports whether no hit is deferred. If one is, the input waits.
func (s *session) hitsServed() bool {
	if s.deferred > 0 {
		s.pause, s.pauses = pause{reason: awaitingHits}, s.pauses+1
	}
	return s.deferred == 0
}

// takeCommand reports false if the command has to wait.
func (s *session) takeCommand(args []string, request []byte) bool {
	command := s.classify(args)
	switch {
	case command.kind == cached && len(args) > 1 && (command.name != "exists" || len(args) == 2):
		return s.takeRead(command, args, request)
	case command.kind != cached && command.kind != read && !s.hitsServed():
		return false
	}
	s.toServer = extend(s.toServer, request)
	s.forward(command, args, request)
	return true
}

// forward records a command that has gone to the server as it came.
func (s *session) forward(command *command, args []string, request []byte) {
	s.figures.commands++
	if command.kind == opaque {
		s.opaque = true
		return
	}
	s.keys = s.keys[:0]
	if s.counts {
		for _, key := range rediskeys.Read(args, asIs) {
			s.keys = append(s.keys, readKey{name: key, hash: ring.Hash(key)})
		}
	}
	c := s.enqueue(command, request, 0)
	s.noteWrites(c, args)
	c.changes = changesOf(s.front.cache, command, args, asIs)
	if c.blocks = command.kind != cached && command.kind != read && command.kind != quick || c.changes.named(); c.blocks {
		s.blockers++
	}
	if command.kind == stateful || s.server.config.Rewrite != nil && namesServers(args[0]) {
		for _, arg := range args {
			c.args = append(c.args, strings.Clone(arg))
		}
		c.acks = len(args) - 1
	}
	s.calls.weigh(c, bytesOf(c.changes.keys)+bytesOf(c.written)+bytesOf(c.args))
}

func namesServers(command string) bool {
	return command == "cluster" || command == "sentinel"
}

// enqueue adds the call that reads s.keys, with so many hits among them.
func (s *session) enqueue(command *command, request []byte, hits int) *call {
	if hits > 0 {
		s.deferred++
	} else if s.deferred == 0 {
		request = nil // it will not be asked again
	}
	c := s.calls.push(command, request, s.keys)
	c.hits, c.forwarded = hits, hits == 0 || hits < len(c.keys)
	// Whoever lacks the password must not make keys hot.
	if c.uncounted = !s.state.accepted; !c.uncounted {
		s.countReads(c.keys)
	}
	return c
}
