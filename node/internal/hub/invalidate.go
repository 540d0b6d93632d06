package hub

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	"github.com/hotkey/hotkey/node/internal/episode"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
	"github.com/hotkey/hotkey/ring"
)

var errAlone = status.Error(codes.Unavailable, "an invalidation is confirmed by two nodes, and only one is in reach; see `hotkey members`")

// Invalidation is this node's part of one, whose keys fit in a message.
type Invalidation struct {
	Keys, Prefixes []string
	// Partner is the other node that is asked to confirm it, if any.
	Partner string
	// First is set for one of the two, which counts it and tells the watchers.
	First bool
	// Counted says that its keys are not to count as writes again.
	Counted bool
	// Writer is whose writes they are.
	Writer episode.Client
	// Held, if set, is called before done for each client that drops a value, with a
	// number that stands for that client on every node. It must not block.
	Held func(client uint64)
}

// ReadInvalidation converts one from its wire form.
func ReadInvalidation(request *pb.Invalidation) Invalidation {
	return Invalidation{
		Keys: wire.Strings(request.GetKeys()), Prefixes: wire.Strings(request.GetPrefixes()), Partner: request.GetPartner(), First: request.GetFirst(),
		Counted: request.GetCounted() || request.GetDropped() || request.GetRepeat(),
	}
}

// push is an invalidation that has gone to some links, and waits for them.
type push struct {
	id      uint64
	sent    time.Duration
	waiting int
	done    func()
	held    func(client uint64) // or nil
}

// LeavesToPartner reports whether this node can answer at once, with nothing to
// do, because its partner owns all the keys.
func (a *App) LeavesToPartner(i Invalidation) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.serving && !i.First && len(i.Prefixes) == 0 && !slices.ContainsFunc(i.Keys, func(key string) bool { return !a.partnerOwns(i, key) })
}

func (a *App) partnerOwns(i Invalidation, key string) bool {
	return i.Partner != "" && i.Partner != a.self && a.view.Owner(key) == i.Partner
}

// Invalidate tells the clients but sender, which may be nil, and calls done once
// each has applied that or can serve the old values no longer. done must not block.
//
// The node goes by its own view. It tells the holders of its own keys, and leaves
// its partner's keys to that. Of any other key, and of a prefix, it tells everyone.
func (a *App) Invalidate(i Invalidation, sender *Link, done func(error)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.serving {
		done(ErrNotServing)
		return
	}
	var verdict error
	if i.Partner == "" && len(a.view.Nodes) > 1 {
		verdict = errAlone
	}
	p := &push{id: a.invalidations.Add(1), sent: a.now(), done: func() { done(verdict) }, held: i.Held}
	var toAll []string
	toSome := map[*Link][]string{}
	pushed := len(i.Prefixes)
	for _, key := range i.Keys {
		switch {
		case a.owns(key):
			if a.address(key, p.id, sender, toSome) {
				pushed++
			}
		case !a.partnerOwns(i, key):
			toAll, pushed = append(toAll, key), pushed+1
		}
	}
	if i.First {
		a.hub.counters.invalidations.Add(uint64(len(i.Keys) + len(i.Prefixes)))
		a.hub.counters.pushedInvalidations.Add(uint64(pushed))
		a.publishInvalidated(i.Keys, i.Prefixes)
	}

	if len(toAll)+len(i.Prefixes) > 0 {
		for l := range a.links {
			if _, addressed := toSome[l]; !addressed && l != sender {
				toSome[l] = nil
			}
		}
	}
	// Links that are told the same share a message, as those of one key all do.
	var message *pb.Down
	var told []string
	for l, keys := range toSome {
		if message == nil || !slices.Equal(keys, told) {
			told, message = keys, &pb.Down{Body: &pb.Down_Invalidate{Invalidate: &pb.Invalidation{
				Id: p.id, Keys: wire.Bytes(slices.Concat(toAll, keys)), Prefixes: wire.Bytes(i.Prefixes), AskHeld: i.Held != nil,
			}}}
		}
		l.push(p, message)
	}
	if i.First && !i.Counted {
		a.countWrites(i.Writer, i.Keys)
	}
	if p.waiting == 0 {
		p.done()
	}
}

// address adds one of this node's keys to the lists of the links that must hear
// of it, and reports whether there are any.
func (a *App) address(key string, count uint64, sender *Link, lists map[*Link][]string) (heard bool) {
	tell := func(l *Link) {
		if keys := lists[l]; l != sender && (len(keys) == 0 || keys[len(keys)-1] != key) {
			lists[l], heard = append(keys, key), true
		}
	}
	a.directory.Invalidate(ring.Hash(key), count, tell)
	if len(a.watchingLinks) > 0 && a.detector.IsHot(key) {
		for l := range a.watchingLinks {
			tell(l)
		}
	}
	return heard
}

func (l *Link) push(p *push, message *pb.Down) {
	p.waiting++
	l.unapplied = append(l.unapplied, p)
	l.queue.Send(message)
	if l.term.short() {
		// By then the client has applied it, or its lease has run out.
		l.app.hub.clock.After(lease.Outlast(l.term.length), func() {
			l.app.mu.Lock()
			defer l.app.mu.Unlock()
			l.settle(p.id)
		})
	}
}

// held records that an invalidation has dropped a value of the client's.
func (l *Link) held(id uint64) {
	i, found := slices.BinarySearchFunc(l.unapplied, id, func(p *push, id uint64) int { return cmp.Compare(p.id, id) })
	if found && l.unapplied[i].held != nil {
		l.unapplied[i].held(l.identity)
	}
}

// applied records that the client has applied the invalidations up to id.
func (l *Link) applied(id uint64) {
	if len(l.unapplied) > 0 && l.unapplied[0].id <= id {
		l.judgeAnswer(l.unapplied[0].sent)
	}
	l.settle(id)
}

func (l *Link) settle(id uint64) {
	for len(l.unapplied) > 0 && l.unapplied[0].id <= id {
		p := l.unapplied[0]
		l.unapplied[0], l.unapplied = nil, l.unapplied[1:]
		if p.waiting--; p.waiting == 0 {
			p.done()
		}
	}
}
