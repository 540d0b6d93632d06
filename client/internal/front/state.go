package front

import (
	"bytes"
	"strings"

	"github.com/hotkey/hotkey/internal/resp"
)

// state is what a server knows of one connection. It follows the server's replies, never the client's wishes.
type state struct {
	db    string
	resp3 bool
	// user is empty until an AUTH. accepted says that the server takes commands.
	user     string
	accepted bool
	// uncertain says that the database, the user or the protocol may differ from the above.
	uncertain bool

	multi, watching, asking, tracking bool
	channels, patterns, shards        int // that it subscribes to
}

var newState = state{db: "0"}

// userNamed keeps even an empty name apart from no AUTH at all.
func userNamed(name string) string { return "user " + name }

// plain reports whether a read gets the same reply as on any other connection of its scope.
func (s *state) plain() bool {
	return s.accepted && !s.uncertain && !s.multi && !s.watching && !s.asking && !s.tracking && (s.resp3 || !s.subscribed())
}

func (s *state) subscribed() bool { return s.channels+s.patterns+s.shards > 0 }

// appendScope appends all that a reply depends on, besides its command and its server.
func (s *state) appendScope(buf []byte) []byte {
	protocol := "2"
	if s.resp3 {
		protocol = "3"
	}
	return resp.AppendCommand(buf, protocol, s.db, s.user)
}

// follow applies the reply to a stateful command that was not queued.
func (s *state) follow(name string, args []string, kind byte) {
	failed := resp.IsError(kind)
	switch {
	case name == "exec" && s.multi, name == "discard" && !failed:
		s.multi, s.watching = false, false
	case name == "hello":
		s.followHello(args, kind)
	case failed:
	case name == "reset":
		*s = newState
	case name == "auth" && len(args) == 2:
		s.user = userNamed("default")
	case name == "auth" && len(args) > 2:
		s.user = userNamed(args[1])
	case name == "select" && len(args) > 1:
		s.db = args[1]
	case name == "multi":
		s.multi = true
	case name == "watch", name == "unwatch":
		s.watching = name == "watch"
	case name == "asking":
		s.asking = true
	case name == "client|tracking" && len(args) > 2:
		s.tracking = strings.EqualFold(args[2], "on")
	case name == "quit":
		s.uncertain = true
	}
}

func (s *state) followHello(args []string, kind byte) {
	user := s.user
	for i := 2; i+2 < len(args); i += 2 {
		if strings.EqualFold(args[i], "auth") {
			user = userNamed(args[i+1])
			i++
		}
	}
	if !resp.IsError(kind) {
		s.user, s.resp3 = user, kind == resp.Map
	} else if user != s.user && len(args) > 5 {
		s.uncertain = true // Redis 7.0 changes the user even if a later option fails
	}
}

// countSubscriptions applies the server's word that a subscription has begun or ended, and
// returns how many of that family are left.
func (s *state) countSubscriptions(word string, frame []byte) int {
	value, _ := resp.Parse(frame)
	count := number(value.Item(2))
	switch word {
	case "subscribe", "unsubscribe":
		s.channels = count - s.patterns
		return s.channels
	case "psubscribe", "punsubscribe":
		s.patterns = count - s.channels
		return s.patterns
	}
	s.shards = count
	return count
}

// firstWord returns the string that an array or a push begins with, if it is a plain word.
func firstWord(frame []byte) string {
	for range 2 {
		_, frame, _ = bytes.Cut(frame, []byte("\n"))
	}
	word, _, _ := bytes.Cut(frame[:min(len(frame), 16)], []byte("\r"))
	return view(word)
}

func isSubscription(name string) bool { return strings.HasSuffix(name, "subscribe") }
