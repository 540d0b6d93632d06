// Package confirm is the writer's side of an invalidation: which two nodes it
// goes to, and when it counts as confirmed. A client listens to all nodes but
// one, so it hears at least one of any two.
package confirm

import (
	"errors"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/lease"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// ErrTooSlow is the cause of an attempt that ran out of time.
var ErrTooSlow = errors.New("no answer in time")

// TierError is a node's answer that its clients have dropped their copies, and
// that only a tier of theirs failed.
type TierError string

func (e TierError) Error() string { return string(e) }

// Attempt is some keys or prefixes on their way to two nodes at once, or to the
// only one in reach.
type Attempt struct {
	Nodes          []string
	Keys, Prefixes []string
	sent           time.Duration
	rawKeys        [][]byte // which both requests share
}

// Plan divides an invalidation among the nodes in reach, which come best first
// and must not be none. A key goes to its owner if it can.
func Plan(now time.Duration, view *lease.View, reach, keys, prefixes []string) (attempts []Attempt) {
	pair := func(first string) []string {
		// Two runs under one name are one node to a client.
		if i := slices.IndexFunc(reach, func(id string) bool { return id != first && view.Node(id).Name != view.Node(first).Name }); i >= 0 {
			return []string{first, reach[i]}
		}
		return []string{first}
	}
	byFirst := make([][]string, len(reach))
	for _, key := range keys {
		first := max(0, slices.Index(reach, view.Owner(key)))
		byFirst[first] = append(byFirst[first], key)
	}
	for first, keys := range byFirst {
		for page := range wire.Pages(keys) {
			attempts = append(attempts, Attempt{Nodes: pair(reach[first]), Keys: page, rawKeys: wire.Bytes(page), sent: now})
		}
	}
	for page := range slices.Chunk(prefixes, wire.MaxPrefixes) {
		attempts = append(attempts, Attempt{Nodes: pair(reach[0]), Prefixes: page, sent: now})
	}
	return attempts
}

// Request returns the message for the nth of the nodes.
func (a Attempt) Request(nth int) *pb.Invalidation {
	request := &pb.Invalidation{Keys: a.rawKeys, Prefixes: wire.Bytes(a.Prefixes), First: nth == 0}
	if len(a.Nodes) == 2 {
		request.Partner = a.Nodes[1-nth]
	}
	return request
}

// Judge takes each node's answer, and returns nil if they confirm the attempt.
// It returns a TierError only if nothing else went wrong.
func (a Attempt) Judge(now time.Duration, answers []error) (err error) {
	for _, answer := range answers {
		if failed(answer) {
			return answer
		} else if answer != nil {
			err = answer
		}
	}
	// A client may have stopped listening to one node, and later to the other.
	if now-a.sent > lease.ConfirmWithin {
		return ErrTooSlow
	}
	return err
}

func failed(answer error) bool {
	_, onlyTier := errors.AsType[TierError](answer)
	return answer != nil && !onlyTier
}

// Needed returns how many nodes must confirm an invalidation.
func Needed(view *lease.View) int { return max(1, min(2, len(view.Nodes))) }
