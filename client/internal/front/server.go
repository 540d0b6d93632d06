package front

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

// ServerConfig describes one Redis server.
type ServerConfig struct {
	// Addr names the server in the log.
	Addr string
	// Dial and Credentials are for the tracking connection alone. Credentials may be nil.
	Dial        func(context.Context) (net.Conn, error)
	Credentials func(context.Context) (username, password string, err error)
	// Sentinel says that the server holds no keys.
	Sentinel bool
	// Login, if set, lets Get answer for a pool of connections.
	Login *Login
	// OnDemand says to keep the tracking connection only while some client has one.
	// In between the front forgets the server, so one that has gone needs no Close.
	OnDemand bool
	// Rewrite, if set, may replace whole frames that name servers: the replies to CLUSTER
	// and SENTINEL, each with its command; and with a nil command every error,
	// and a Sentinel's messages. It must not keep the frame, nor block for long.
	Rewrite func(command []string, frame []byte) []byte
}

// Server is the front's part for one Redis server.
type Server struct {
	front    *Front
	config   ServerConfig
	id       string
	shortcut *shortcut // nil without a Login
	// stop ends keepTracking, and is nil unless that runs. The front's lock guards it.
	stop func()

	commands atomic.Pointer[commandTable]
	// tracking is nil while nothing of this server may be cached.
	tracking  atomic.Pointer[tracking]
	untracked atomic.Bool
	sessions  atomic.Int64
	// settledAt is as in a session, for a pool whose caller cannot choose a connection.
	settledAt atomic.Int64
	// wanted says that a read has had use for the tracking connection since it last looked.
	wanted atomic.Bool
	// remote is where the latest client's connection led, and usualDB where a key was last armed.
	remote, usualDB atomic.Pointer[string]
}

// Server adds a server. If the front caches anything, it keeps a tracking connection there until Close.
func (f *Front) Server(config ServerConfig) *Server {
	s := &Server{front: f, config: config, id: strconv.FormatUint(f.serial.Add(1), 10)}
	s.commands.Store(&builtIn)
	s.usualDB.Store(new("0"))
	if config.Login != nil {
		s.shortcut = newShortcut(s.id, *config.Login)
	}
	if !config.OnDemand {
		s.untracked.Store(true)
		s.startTracking()
	}
	return s
}

// startTracking runs keepTracking, unless that runs already or has nothing to do.
func (s *Server) startTracking() {
	f := s.front
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.stop != nil || f.closed || s.config.Sentinel || len(f.cache.config.Prefixes) == 0 {
		return
	}
	f.servers = append(slices.Clone(f.servers), s)
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	s.stop = func() { cancel(); <-stopped }
	go func() {
		defer close(stopped)
		defer cancel()
		s.keepTracking(ctx)
	}()
}

// retire reports whether keepTracking is to end, and if so takes the server off the front's list.
// A session that begins meanwhile is either seen here, or starts it again.
func (s *Server) retire(ctx context.Context) bool {
	f := s.front
	f.mu.Lock()
	defer f.mu.Unlock()
	if ctx.Err() == nil && !s.unused() {
		return false
	}
	f.servers, s.stop = slices.DeleteFunc(slices.Clone(f.servers), func(other *Server) bool { return other == s }), nil
	s.untracked.Store(false)
	return true
}

// Close ends the tracking connection. Clients' connections go on, and cache nothing.
func (s *Server) Close() {
	s.front.mu.Lock()
	stop := s.stop
	s.front.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// settled returns when all connections last learned of changes that Redis may not have announced yet.
func (s *Server) settled() time.Duration {
	return time.Duration(max(s.settledAt.Load(), s.front.heardAt.Load()))
}

// Announce invalidates, in every front, what some commands may have changed. It is
// for the owner of connections from Wrap, once the commands have returned. args
// gives the arguments of each, and text one as Redis receives it.
func Announce[Command, Arg any](ctx context.Context, s *Server, commands []Command, args func(Command) []Arg, text func(Arg) string) {
	var changed changes
	var name nameBuffer
	multi := false
	for _, c := range commands {
		args := args(c)
		if len(args) == 0 {
			continue
		}
		command := s.commands.Load().lookUp(text(args[0]), &name)
		if command.hasSubcommands && len(args) > 1 {
			command = s.commands.Load().subcommand(command, text(args[1]))
		}
		if command.kind == cached || command.kind == read {
			continue
		}
		changed.add(changesOf(s.front.cache, command, args, text))
		// A transaction that began in an earlier call was announced too soon.
		multi = multi || command.name == "multi"
		changed.all = changed.all || command.name == "exec" && !multi && len(s.front.cache.config.Prefixes) > 0
	}
	if changed.unnamed {
		advance(&s.settledAt, s.front.Clock.Now())
	}
	s.front.announcer.announce(ctx, changed)
}

// Forget drops a key's replies from this front, so that its next read goes to Redis.
func (f *Front) Forget(key string) {
	if f.cache.covers(key) {
		f.cache.discard(changes{keys: []string{key}})
	}
}
