package report

import (
	"strings"

	"github.com/hotkey/hotkey/client/internal/fleet"
	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// Use counts what was done to the key with that ring.Hash, besides reading it. It copies the key.
func (r *Reporter) Use(hash uint64, use detector.Usage) { r.heed(r.uses.Add(hash, use), 0) }

// sendUsage drops what has no link to take: the client's own detector has no use for it.
func (r *Reporter) sendUsage(routes *fleet.Routes, batches []batch) {
	r.uses.Drain(func(hash uint64, key string, use *detector.Usage) {
		if len(batches) == 0 || routes.Rules.Match(key).Mode == detector.ModeIgnore {
			return
		}
		if b := &batches[routes.View.Table.Owner(hash)]; b.to != nil {
			named := *use
			named.Key = strings.Clone(key)
			b.uses.add(b.to, named)
		}
	})
	for i := range batches {
		batches[i].uses.send(batches[i].to)
	}
}

// uses is the usage for one owner.
type uses struct {
	list     []detector.Usage
	keyBytes int
}

func (u *uses) add(to *fleet.Link, use detector.Usage) {
	if u.list, u.keyBytes = append(u.list, use), u.keyBytes+len(use.Key); u.keyBytes >= batchBytes || len(u.list) >= batchKeys {
		u.send(to)
	}
}

func (u *uses) send(to *fleet.Link) {
	if len(u.list) > 0 {
		to.Send(&pb.Up{Body: &pb.Up_Usage{Usage: wire.PackUsage(u.list)}})
		clear(u.list)
		u.list, u.keyBytes = u.list[:0], 0
	}
}
