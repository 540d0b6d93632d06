package front

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/internal/signal"
)

const (
	pingEvery = time.Second
	// idlePings is how many pings follow the last read that had use for them.
	idlePings  = 60
	maxArmings = 4096 // that wait to be sent
)

// tracking is one unbroken period in which a master, in one topology, has told
// this front of each change to an armed key.
type tracking struct {
	*tracker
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
	// keepAlive is how long a connection may get only hits, before the server could take it for idle.
	keepAlive time.Duration
	armings   chan *arming
	nudged    chan struct{}
	replies   chan resp.Value
	// pong is closed, and replaced, when a ping is answered. busySince is 0 unless replies are due.
	pong      atomic.Pointer[chan struct{}]
	busySince atomic.Int64
	db        string
	topology  string
	warned    bool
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
	t.busySince.Store(int64(t.server.front.Clock.Now()))
	defer t.busySince.Store(0)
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
	for idle := 0; err == nil; {
		select {
		case a := <-t.armings:
			err = t.arm(ctx, a)
		case <-t.nudged:
			err = t.ping(ctx, idle >= idlePings)
		case <-ticker.C:
			if idle++; t.server.wanted.Swap(false) {
				idle = 0
			}
			if remote := t.server.remote.Load(); t.server.unused() || remote != nil && *remote != t.remote && t.server.remote.CompareAndSwap(remote, nil) {
				err = errNeedless
			} else if idle < idlePings {
				err = t.ping(ctx, true)
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (t *tracker) greet(ctx context.Context, hello []string) error {
	replies, err := t.exchange(ctx, hello, []string{"CLIENT", "TRACKING", "ON"}, []string{"CLIENT", "SETNAME", "hotkey-tracking"},
		[]string{"COMMAND"}, []string{"CONFIG", "GET", "timeout"})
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
	t.cluster, t.keepAlive = replies[0].Field("mode").Text == "cluster", keepAliveFor(replies[4].Field("timeout"))
	if err = t.ping(ctx, true); err == nil {
		t.server.untracked.Store(false)
	}
	return err
}

// keepAliveFor takes a server's timeout in seconds, which hosted ones do not tell.
func keepAliveFor(timeout resp.Value) time.Duration {
	if timeout.Kind == 0 {
		return 15 * time.Second
	}
	return cmp.Or(time.Duration(number(timeout))*time.Second/3, clock.Forever)
}

// ping renews the lease. It asks with HELLO, which needs no permission and also gives the server's role.
func (t *tracker) ping(ctx context.Context, checkTopology bool) error {
	defer func() { close(*t.pong.Swap(new(make(chan struct{})))) }()
	sent, commands := t.server.front.Clock.Now(), [][]string{{"HELLO"}}
	if t.cluster && checkTopology {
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
	current, topology := t.server.tracking.Load(), t.topology
	if len(replies) > 1 {
		t.topology = topologyOf(replies[1].Text)
	}
	if current == nil || t.topology != topology {
		current = &tracking{tracker: t}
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
