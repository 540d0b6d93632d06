package front

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/resp"
)

var errNeedless = errors.New("no client's connection leads to this address")

func (s *Server) keepTracking(ctx context.Context) {
	const shortest, longest = 50 * time.Millisecond, 2 * time.Second
	pause, logged := shortest, ""
	for !s.retire(ctx) {
		err := s.track(ctx)
		if s.publish(nil); !s.untracked.Swap(true) {
			pause, logged = shortest, ""
		}
		if cause := rootCause(err); ctx.Err() == nil && cause != logged && !errors.Is(err, errNeedless) {
			logged = cause
			s.front.Logger.Warn("hotkey: a Redis server cannot tell of changes, so its reads are only counted", "server", s.config.Addr, "error", err)
		}
		clock.Sleep(ctx, clock.Between(pause/2, pause))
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
	t.pong.Store(new(make(chan struct{})))
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	group.Go(func() error { return t.listen(ctx) })
	group.Go(func() error { return t.run(ctx, hello) })
	return group.Wait()
}

func remoteOf(conn net.Conn) string { return fmt.Sprint(conn.RemoteAddr()) }
