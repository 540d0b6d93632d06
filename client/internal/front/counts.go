package front

import (
	"bytes"
	"strings"

	"github.com/hotkey/hotkey/client/internal/tally"
	"github.com/hotkey/hotkey/internal/rediskeys"
	"github.com/hotkey/hotkey/internal/resp"
	"github.com/hotkey/hotkey/ring"
)

// figures are a session's counts since it last passed them on.
type figures struct{ commands, hits, misses int }

func (c *figures) flush(f *Front) {
	if c.commands > 0 {
		f.commands.Add(uint64(c.commands))
	}
	if c.hits > 0 {
		f.hits.Add(uint64(c.hits))
	}
	if c.misses > 0 {
		f.misses.Add(uint64(c.misses))
	}
	*c = figures{}
}

func (s *session) countReads(keys []readKey) {
	for i := 0; s.counts && i < len(keys); i++ {
		keys[i].hot = s.front.Reads.Observe(keys[i].hash, keys[i].name)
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
	if try := key.set.Value.attempt; !try.hit.Load() {
		try.hit.Store(true)
	}
	if key.hot == nil {
		key.hot = f.Core.Hot.Find(key.hash, key.name)
	}
	if key.hot != nil {
		f.Core.Hot.Meter(key.hot).Replayed.Inc()
	}
}

func (f *Front) countSize(key *readKey, size int) {
	if key.hot != nil && size > 0 {
		f.Core.Hot.Meter(key.hot).AddBytes(tally.Clamp(size))
	} else {
		f.Reads.ObserveSize(key.hash, key.name, size)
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
	s.front.countSize(key, length)
}
