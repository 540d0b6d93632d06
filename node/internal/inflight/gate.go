// Package inflight bounds the memory that requests take on a node, and gives each
// app a fair part of it.
//
// A request of 4 MiB can take thirty times that once it is decoded, so it passes
// three stages first. It takes a turn to be read. It is weighed, still encoded,
// and waits until its app has room for that weight. Only then is it decoded.
package inflight

import (
	"cmp"
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/node/internal/fair"
)

// One app gets about half of each of these.
const (
	maxUnread       = 4096 // calls that wait for a turn, or have one
	maxReading      = 16   // turns
	maxWaitingBytes = 80 << 20
	maxWorkingBytes = 256 << 20
)

const (
	maxCallWeight = maxWorkingBytes / 2
	readTimeout   = 20 * time.Second
)

var (
	errBusy     = status.Error(codes.ResourceExhausted, "too many requests of this app are in flight on this node; send fewer at a time")
	errSlowRead = status.Errorf(codes.DeadlineExceeded, "the request did not arrive within %v", readTimeout)
)

// Sender is what a request's headers prove.
type Sender struct {
	// Account pays for the request. If it is empty, the app that the request names does.
	Account string
	Peer    bool
}

// Budget is the room that a node has for requests.
type Budget struct {
	hotSet                   func(app string) (keys, bytes int)
	unread, reading, waiting *fair.Pool
	// Calls wait for peers while they hold their weight. If the peers' calls had
	// the same pool, two busy nodes could wait for each other.
	working, workingForPeers *fair.Pool
}

// NewBudget returns a budget with nothing in flight. hotSet gives the size of an app's hot set.
func NewBudget(hotSet func(app string) (keys, bytes int)) *Budget {
	return &Budget{
		hotSet: hotSet, unread: fair.NewPool(maxUnread), reading: fair.NewPool(maxReading), waiting: fair.NewPool(maxWaitingBytes),
		working: fair.NewPool(maxWorkingBytes), workingForPeers: fair.NewPool(maxWorkingBytes),
	}
}

// Gate charges a server's requests to a budget.
type Gate struct {
	*Budget
	// Identify refuses a stranger, before any of its request is read.
	Identify func(ctx context.Context, method string) (Sender, error)
}

// Request describes a request that has been read, but not decoded.
type Request struct {
	App          string
	size, weight int
}

// Admit reads a call's request, and waits until there is room to work on it.
// The caller must call release, once or more, when the answer is out of memory.
// A read that takes too long is left behind, and must end when the call does.
func (g Gate) Admit(ctx context.Context, method string, read func() (Request, error)) (release func(), err error) {
	sender, err := g.Identify(ctx, method)
	if err != nil {
		return nil, err
	}
	pool, request := g.working, Request{}
	if sender.Peer {
		pool = g.workingForPeers
		request, err = read()
	} else {
		from, _ := peer.FromContext(ctx)
		request, err = g.readInTurn(ctx, cmp.Or(sender.Account, from.Addr.String()), read)
	}
	if err != nil {
		return nil, err
	}
	if request.weight > maxCallWeight {
		return nil, tooHeavy(request, maxCallWeight)
	}
	weight := min(request.weight+g.answerWeight(method, request.App), maxCallWeight)
	return g.reserve(ctx, pool, cmp.Or(sender.Account, request.App), request.size+callWeight, weight)
}

func (g Gate) readInTurn(ctx context.Context, account string, read func() (Request, error)) (Request, error) {
	if !g.unread.Take(account, 1) {
		return Request{}, errBusy
	}
	defer g.unread.Return(account, 1)
	if err := g.reading.Wait(ctx, account, 1); err != nil {
		return Request{}, status.FromContextError(err).Err()
	}
	defer g.reading.Return(account, 1)

	var request Request
	done, timeout := make(chan error, 1), time.NewTimer(readTimeout)
	defer timeout.Stop()
	go func() {
		var err error
		request, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return request, err
	case <-timeout.C:
		return Request{}, errSlowRead
	}
}

// reserve takes weight from a pool. If it must wait for that, the bytes that it
// holds meanwhile must fit among those that are waiting.
func (g Gate) reserve(ctx context.Context, pool *fair.Pool, account string, holds, weight int) (release func(), err error) {
	if !pool.Take(account, weight) {
		if holds > 0 {
			if !g.waiting.Take(account, holds) {
				return nil, errBusy
			}
			defer g.waiting.Return(account, holds)
		}
		if err := pool.Wait(ctx, account, weight); err != nil {
			return nil, status.FromContextError(err).Err()
		}
	}
	return sync.OnceFunc(func() { pool.Return(account, weight) }), nil
}

func tooHeavy(request Request, limit int) error {
	return status.Errorf(codes.ResourceExhausted, "the request has so many entries that it would take %d MiB of memory, and the limit is %d; split it", request.weight>>20, limit>>20)
}
