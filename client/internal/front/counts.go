package front

import (
	"bytes"
	"strings"

	"github.com/hotkey/hotkey/internal/rediskeys"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/ring"
)

func (s *session) countReads(keys []readKey) {
	for i := 0; s.counts && i < len(keys); i++ {
		s.front.Reads.Observe(keys[i].hash, keys[i].name)
	}
}

// noteWrites counts the writes of a call, now or when it is answered.
func (s *session) noteWrites(c *call, args []string) {
	if !s.counts || c.command.kind == cached || c.command.kind == read {
		return
	}
	written, size := rediskeys.Written(args, asIs), 0
	if c.uncounted {
		for _, key := range written {
			c.written = append(c.written, strings.Clone(key))
		}
		return
	}
	if args[0] == "set" && len(args) > 2 {
		size = len(args[2])
	}
	s.countWrites(written, size)
}

func (s *session) countWrites(keys []string, size int) {
	for _, key := range keys {
		s.front.Reads.ObserveWrite(ring.Hash(key), key, size)
	}
}

func (f *Front) countHit(key *readKey) {
	f.hits.Inc()
	if try := key.set.Value.attempt; !try.hit.Load() {
		try.hit.Store(true)
	}
	if hot := f.Core.Hot.Find(key.hash, key.name); hot != nil {
		hot.Replayed.Inc()
	}
}

// countSize counts a reply of that length. With its frame, a string counts without its header.
func (s *session) countSize(key *readKey, frame []byte, length int) {
	if !s.counts {
		return
	}
	if len(frame) > 0 && frame[0] != resp.Array && frame[0] != resp.Map && frame[0] != resp.Set {
		length -= bytes.IndexByte(frame, '\n') + len("\n\r\n")
	}
	s.front.Reads.ObserveSize(key.hash, key.name, length)
}
