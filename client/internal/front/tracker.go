package front

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/signal"
)

const (
	pingEvery = time.Second
	// idlePings is how many pings follow the last read that had use for them.
	idlePings = 60
	// nudgeGap is the least time between the pings that connections ask for.
	nudgeGap   = 2 * time.Millisecond
	maxArmings = 4096 // that wait to be sent
)

var errNeedless = errors.New("no client's connection leads to this address")

// tracking is one unbroken period in which a master, in one topology, has told
// this front of each change to an armed key.
type tracking struct {
	*tracker
	topology string
	// proven is when the latest answered ping was sent. All earlier changes have been applied.
	proven atomic.Int64
	ended  atomic.Bool
}

// tracker is a server's tracking connection. It sends a batch of commands, and waits for all their replies.
type tracker struct {
	server  *Server
	conn    net.Conn
	remote  string
	cluster bool
	armings chan *arming
	nudged  chan struct{}
	replies chan resp.Value
	db      string
	warned  bool
}

// request queues an arming, and reports whether there was room.
func (t *tracker) request(a *arming) bool {
	select {
	case t.armings <- a:
		return true
	default:
		return false
	}
}

func (s *Server) keepTracking(ctx context.Context) {
	const shortest, longest = 50 * time.Millisecond, 2 * time.Second
	pause, logged := shortest, ""
	for {
		for s.unused() {
			if s.untracked.Store(false); !signal.Wait(ctx, s.joined) {
				return
			}
		}
		err := s.track(ctx)
		if s.publish(nil); !s.untracked.Swap(true) {
			pause, logged = shortest, ""
		}
		if cause := rootCause(err); ctx.Err() == nil && cause != logged && !errors.Is(err, errNeedless) {
			logged = cause
			s.front.Logger.Warn("hotkey: a Redis server cannot tell of changes, so its reads are only counted", "server", s.config.Addr, "error", err)
		}
		if !clock.Sleep(ctx, clock.Between(pause/2, pause)) {
			return
		}
		pause = min(2*pause, longest)
	}
}

func (s *Server) unused() bool { return s.config.OnDemand && s.sessions.Load() == 0 }

// rootCause leaves out the local port, which differs at each try.
func rootCause(err error) string {
	if failed, is := errors.AsType[*net.OpError](err); is {
		return failed.Err.Error()
	}
	return err.Error()
}

func (s *Server) publish(next *tracking) {
	if last := s.tracking.Swap(next); last != nil {
		last.ended.Store(true)
	}
}

// track runs one tracking connection until it fails.
func (s *Server) track(ctx context.Context) error {
	dialing, cancel := context.WithTimeout(ctx, lease.Term)
	defer cancel()
	conn, err := s.config.Dial(dialing)
	if err != nil {
		return err
	}
	defer conn.Close()
	hello := []string{"HELLO", "3"}
	if s.config.Credentials != nil {
		username, password, err := s.config.Credentials(dialing)
		if err != nil {
			return err
		}
		if username != "" || password != "" {
			hello = append(hello, "AUTH", cmp.Or(username, "default"), password)
		}
	}
	t := &tracker{
		server: s, conn: conn, remote: remoteOf(conn), db: "0",
		armings: make(chan *arming, maxArmings), nudged: make(chan struct{}, 1), replies: make(chan resp.Value, 64),
	}
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	group.Go(func() error { return t.listen(ctx) })
	group.Go(func() error { return t.run(ctx, hello) })
	return group.Wait()
}

func remoteOf(conn net.Conn) string { return fmt.Sprint(conn.RemoteAddr()) }

// listen applies pushes, so each has taken effect before any later reply is seen.
func (t *tracker) listen(ctx context.Context) error {
	for reader := resp.NewReader(t.conn); ; {
		value, err := reader.Read()
		switch {
		case err != nil:
			return err
		case value.Kind != resp.Push:
			select {
			case t.replies <- value:
			case <-ctx.Done():
			}
		case value.Item(0).Text == "invalidate":
			changed := changes{all: len(value.Item(1).Items) == 0}
			for _, key := range value.Item(1).Items {
				changed.keys = append(changed.keys, key.Text)
			}
			t.server.front.cache.discard(changed)
		}
	}
}

func (t *tracker) exchange(ctx context.Context, commands ...[]string) (replies []resp.Value, err error) {
	var request []byte
	for _, args := range commands {
		request = resp.AppendCommand(request, args...)
	}
	_ = t.conn.SetDeadline(time.Now().Add(lease.Term))
	defer t.conn.SetDeadline(time.Time{}) //nolint:errcheck // a closed connection fails its next read
	if _, err := t.conn.Write(request); err != nil {
		return nil, err
	}
	for range commands {
		select {
		case value := <-t.replies:
			replies = append(replies, value)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return replies, nil
}

func (t *tracker) run(ctx context.Context, hello []string) error {
	err := t.greet(ctx, hello)
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	nudged, rested := t.nudged, time.NewTimer(0)
	defer rested.Stop()
	for idle := 0; err == nil; {
		select {
		case a := <-t.armings:
			err = t.arm(ctx, a)
		case <-nudged:
			nudged, err = nil, t.ping(ctx)
			rested.Reset(nudgeGap)
		case <-rested.C:
			nudged = t.nudged
		case <-ticker.C:
			if idle++; t.server.wanted.Swap(false) {
				idle = 0
			}
			if remote := t.server.remote.Load(); t.server.unused() || remote != nil && *remote != t.remote && t.server.remote.CompareAndSwap(remote, nil) {
				err = errNeedless
			} else if idle < idlePings {
				err = t.ping(ctx)
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (t *tracker) greet(ctx context.Context, hello []string) error {
	replies, err := t.exchange(ctx, hello, []string{"CLIENT", "TRACKING", "ON"}, []string{"CLIENT", "SETNAME", "hotkey-tracking"}, []string{"COMMAND"})
	if err != nil {
		return err
	}
	if table := replies[3]; table.Err() == nil {
		t.server.commands.Store(new(readCommandTable(table)))
	}
	if err := replies[0].Err(); err != nil {
		// An old server's complaint repeats the arguments, with the password.
		complaint, _, _ := strings.Cut(err.Error(), ", with args")
		return fmt.Errorf("HELLO 3: %s", complaint)
	}
	if err := replies[1].Err(); err != nil {
		return fmt.Errorf("CLIENT TRACKING: %w", err)
	}
	t.cluster = replies[0].Field("mode").Text == "cluster"
	if err = t.ping(ctx); err == nil {
		t.server.untracked.Store(false)
	}
	return err
}

// ping renews the lease. It asks with HELLO, which needs no permission and also gives the server's role.
func (t *tracker) ping(ctx context.Context) error {
	sent, commands := t.server.front.Clock.Now(), [][]string{{"HELLO"}}
	if t.cluster {
		commands = append(commands, []string{"CLUSTER", "INFO"})
	}
	replies, err := t.exchange(ctx, commands...)
	if err != nil {
		return err
	}
	if err := replies[0].Err(); err != nil {
		return fmt.Errorf("HELLO: %w", err)
	}
	if replies[0].Field("role").Text != "master" {
		t.server.publish(nil)
		return nil
	}
	current, topology := t.server.tracking.Load(), topologyOf(replies[len(replies)-1].Text)
	if current == nil || current.topology != topology {
		current = &tracking{tracker: t, topology: topology}
		defer t.server.publish(current)
	}
	current.proven.Store(int64(sent))
	return nil
}

// topologyOf returns the lines of CLUSTER INFO that change when a slot moves or the cluster fails.
func topologyOf(info string) (topology string) {
	for line := range strings.Lines(info) {
		if strings.Contains(line, "cluster_state:") || strings.Contains(line, "_epoch:") {
			topology += line
		}
	}
	return topology
}

// arm sends an arming, and all others that wait.
func (t *tracker) arm(ctx context.Context, first *arming) error {
	batch := []*arming{first}
	for range len(t.armings) {
		batch = append(batch, <-t.armings)
	}
	var commands [][]string
	for i, a := range batch {
		if i == 0 && a.db != t.db || i > 0 && a.db != batch[i-1].db {
			commands = append(commands, []string{"SELECT", a.db})
		}
		commands = append(commands, []string{"PTTL", a.key})
	}
	replies, err := t.exchange(ctx, commands...)
	for i, reply := range replies {
		if commands[i][0] == "PTTL" {
			ttl, _ := strconv.ParseInt(reply.Text, 10, 64)
			batch[0].settle(reply.Kind == resp.Integer && batch[0].db == t.db, ttl)
			batch = batch[1:]
		} else if reply.Err() == nil {
			t.db = commands[i][1]
			t.server.usualDB.Store(new(t.db))
		}
		if strings.HasPrefix(reply.Text, "NOPERM") && !t.warned {
			t.warned = true
			t.server.front.Logger.Warn("hotkey: some keys are not cached, since the tracking user may not run this on them",
				"server", t.server.config.Addr, "command", commands[i][0])
		}
	}
	return err
}

// nudge asks for a ping soon.
func (t *tracker) nudge() { signal.Send(t.nudged) }
