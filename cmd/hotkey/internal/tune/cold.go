package tune

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hotkey/hotkey/internal/s3fifo"
)

// allCopies bounds the copies of one run, which take some 130 bytes each.
const allCopies = 1 << 21

// coldCaches is the keys that each client keeps with client.KeepAll, besides the hot ones.
//
// It is exact up to maxCopies. Beyond that it follows one key in 2, 4, 8 and so on, in
// caches that are as much smaller, and counts each load that many times.
type coldCaches struct {
	clients   []s3fifo.Policy[*coldCopy]
	byHash    map[uint64][]*coldCopy // in order of client
	room      int                    // for each client
	life      time.Duration
	copies    int
	maxCopies int
	oneIn     int64

	reads, loads int64
}

// coldCopy is one client's value of one key.
type coldCopy struct {
	place   s3fifo.Item[*coldCopy]
	client  int
	expires time.Duration
}

func newColdCaches(options Options) *coldCaches {
	maxCopies := allCopies / 4
	if options.KeepAll { // each trial has its own, and so has the baseline
		maxCopies = min(maxCopies, allCopies/(len(options.Windows)*len(options.Thresholds)+1))
	}
	return &coldCaches{
		clients: make([]s3fifo.Policy[*coldCopy], options.Clients), byHash: map[uint64][]*coldCopy{},
		room: options.MaxEntries, maxCopies: maxCopies, oneIn: 1,
		life: options.TTL / 100 * 95, // the SDK draws it from 90 to 100%
	}
}

// hits returns the reads that needed no load.
func (c *coldCaches) hits() int64 { return max(0, c.reads-c.loads) }

// follows uses bits of the hash that the policy hardly needs.
func (c *coldCaches) follows(hash uint64) bool { return int64(hash>>40)&(c.oneIn-1) == 0 }

// serve takes the dearest case, as for hot keys: every write is followed by reads.
func (c *coldCaches) serve(now time.Duration, u use) {
	if c.reads += u.reads; !c.follows(u.hash) {
		return
	}
	if u.writes > 0 {
		for _, kept := range c.byHash[u.hash] {
			c.clients[kept.client].Remember(&kept.place)
		}
		c.remove(u.hash)
	}
	clients, loads := int64(len(c.clients)), int64(0)
	// However large a row's count, it has by then been to every client twice.
	for i := range min(u.reads, int64(len(u.rows))+2*clients) {
		if kept := c.obtain(u.hash, int(u.reader(i)%clients)); now < kept.expires {
			kept.place.Touch()
		} else {
			c.keep(kept, now+c.life)
			loads++
		}
	}
	c.loads += c.oneIn * min(u.reads, loads+max(0, u.writes-1)*clients)
	c.thin()
}

// heat hands a key over to the hot set, and returns how many clients need no fill.
func (c *coldCaches) heat(now time.Duration, hash uint64) (holders int64) {
	for _, kept := range c.byHash[hash] {
		if now < kept.expires {
			holders += c.oneIn
		}
	}
	c.remove(hash)
	c.room--
	return holders
}

// cool takes back a key that was hot, which every client has.
func (c *coldCaches) cool(hash uint64, expires time.Duration) {
	if c.room++; !c.follows(hash) {
		return
	}
	for client := range c.clients {
		kept := c.obtain(hash, client)
		kept.place.Favour()
		c.keep(kept, expires)
	}
	c.thin()
}

// obtain returns a client's copy of a key, or a new one that has expired.
func (c *coldCaches) obtain(hash uint64, client int) *coldCopy {
	copies := c.byHash[hash]
	i, found := slices.BinarySearchFunc(copies, client, byClient)
	if found {
		return copies[i]
	}
	kept := &coldCopy{client: client}
	kept.place.Entry, kept.place.Hash = kept, hash
	c.byHash[hash], c.copies = slices.Insert(copies, i, kept), c.copies+1
	return kept
}

func byClient(kept *coldCopy, client int) int { return cmp.Compare(kept.client, client) }

// keep gives a copy a value, and then restores its client's cap.
func (c *coldCaches) keep(kept *coldCopy, expires time.Duration) {
	kept.expires = expires
	policy := &c.clients[kept.client]
	policy.Put(&kept.place, 0) // a trace has no sizes
	for int64(policy.Len()) > (int64(c.room)+c.oneIn/2)/c.oneIn {
		victim := policy.Victim(math.MaxInt64)
		policy.Remove(&victim.place)
		if copies := c.byHash[victim.place.Hash]; len(copies) == 1 {
			c.remove(victim.place.Hash)
		} else {
			i, _ := slices.BinarySearchFunc(copies, victim.client, byClient)
			c.byHash[victim.place.Hash], c.copies = slices.Delete(copies, i, i+1), c.copies-1
		}
	}
}

// remove takes a key from every client.
func (c *coldCaches) remove(hash uint64) {
	for _, kept := range c.byHash[hash] {
		c.clients[kept.client].Remove(&kept.place)
	}
	c.copies -= len(c.byHash[hash])
	delete(c.byHash, hash)
}

// thin follows half as many keys, if there are too many copies.
func (c *coldCaches) thin() {
	if c.copies <= c.maxCopies {
		return
	}
	c.oneIn *= 2
	for hash := range c.byHash {
		if !c.follows(hash) {
			c.remove(hash)
		}
	}
}
