package front

import "github.com/hotkey/hotkey/client/internal/hotset"

// About what a call, a key that it reads, and a string take besides their text.
const callBytes, keyBytes, textBytes = 200, 72, 24

// call is a command whose reply has yet to go to the client.
type call struct {
	command *command
	// forwarded says that the server owes a reply. It is false for a call that is all hits.
	forwarded bool
	// blocks says that no later read may be served from memory before this is answered.
	blocks bool
	// keys are those that it reads, and hits how many of them have a reply from memory.
	keys    []readKey
	hits    int
	changes changes
	// args is kept only if the reply must be understood or rewritten.
	args []string
	// acks is how many more channels a subscription waits to hear of.
	acks int
	// text has the command, as far as it may have to be sent again, and then its keys.
	text    []byte
	request int
	// uncounted says that its keys, and those written, count only once the server has accepted it.
	uncounted bool
	written   []string
	bytes     int // about its memory
}

// readKey is one key of a read, and what the cache has for it.
type readKey struct {
	name string
	hash uint64
	hot  *hotset.Key // if counting it found it hot
	set  *storedSet
	// One of these is set at most: the reply to serve, or the arming under which a new one may be kept.
	hit   *reply
	armed *arming
	fill  fill
}

// calls is a queue that uses its calls again, so that a command allocates nothing.
type calls struct {
	queue []*call
	head  int
	spare []*call
	bytes int
}

func (q *calls) all() []*call { return q.queue[q.head:] }

func (q *calls) empty() bool { return q.head == len(q.queue) }

// first returns the oldest call, or nil.
func (q *calls) first() *call {
	if q.empty() {
		return nil
	}
	return q.queue[q.head]
}

// push adds a call that reads those keys. It copies them, and the request.
func (q *calls) push(command *command, request []byte, keys []readKey) *call {
	var c *call
	if last := len(q.spare) - 1; last >= 0 {
		c, q.spare = q.spare[last], q.spare[:last]
	} else {
		c = &call{}
	}
	c.command, c.request = command, len(request)
	c.text, c.keys = append(c.text, request...), append(c.keys, keys...)
	for i, key := range keys {
		c.text = append(c.text, key.name...)
		c.keys[i].name = view(c.text[len(c.text)-len(key.name):])
	}
	q.queue = append(q.queue, c)
	q.weigh(c, callBytes+len(c.text)+keyBytes*len(keys))
	return c
}

// weigh adds to a call's memory.
func (q *calls) weigh(c *call, bytes int) { c.bytes, q.bytes = c.bytes+bytes, q.bytes+bytes }

func bytesOf(texts []string) (bytes int) {
	for _, text := range texts {
		bytes += textBytes + len(text)
	}
	return bytes
}

func (q *calls) pop() {
	const maxSpare, maxSpareText, maxSpareKeys = 128, 512, 8
	c := q.queue[q.head]
	q.queue[q.head], q.head, q.bytes = nil, q.head+1, q.bytes-c.bytes
	if 2*q.head >= len(q.queue) {
		q.queue, q.head = q.queue[:copy(q.queue, q.all())], 0
	}
	if len(q.spare) < maxSpare && cap(c.text) <= maxSpareText && cap(c.keys) <= maxSpareKeys {
		clear(c.keys)
		*c = call{text: c.text[:0], keys: c.keys[:0]}
		q.spare = append(q.spare, c)
	}
}
