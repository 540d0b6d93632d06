package postgres

import (
	"context"
	"crypto/rand"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow"
)

// runSession follows over three connections, until one of them fails:
//
//	the stream reads commits, and hands them to
//	the gate, which lets each through to the sink once it is visible, while
//	the watcher looks after the slot, and finds the changes that no stream shows.
//
// What is left in the gate at the end is covered by the next session's sweep.
func (s *Source) runSession(ctx context.Context, sink follow.Sink) error {
	starting, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	watching, err := s.connect(starting)
	if err != nil {
		return err
	}
	defer hangUp(watching.PgConn())
	gating, err := s.connect(starting)
	if err != nil {
		return err
	}
	defer hangUp(gating.PgConn())

	gate := newGate(sink, &s.invisible)
	stream := &stream{Config: s.Config, slot: "hotkey_" + strings.ToLower(rand.Text()), decoder: newDecoder(), gate: gate, opened: make(chan struct{})}
	// Without a stream the watcher still runs, to sweep.
	stream.conn, stream.refusal = s.connectForStream(starting, s.pace.slotWait.wait)
	if stream.refusal == nil {
		defer hangUp(stream.conn)
		if err := checkSameServer(starting, watching.PgConn(), gating.PgConn(), stream.conn); err != nil {
			return err
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	watcher := &watcher{Source: s, conn: watching, sink: sink, gate: gate, stream: stream}
	group.Go(func() error { return gate.run(ctx, snapshots(gating, s.Timeout)) })
	group.Go(func() error { return watcher.run(ctx, func() { group.Go(func() error { return stream.run(ctx) }) }) })
	return group.Wait()
}
