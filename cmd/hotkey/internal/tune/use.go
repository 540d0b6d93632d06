package tune

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/ring"
)

// row is a trace.Record in little memory.
type row struct {
	at     time.Duration
	key    string
	count  uint32
	client uint16 // that makes its first read
	named  bool   // the trace names the client, so it makes them all
	write  bool
}

// byKey leaves no tie between rows of one time that differ.
func byKey(a, b row) int {
	if order := strings.Compare(a.key, b.key); order != 0 {
		return order
	}
	return cmp.Or(falseFirst(a.write, b.write), falseFirst(a.named, b.named), cmp.Compare(a.client, b.client), cmp.Compare(a.count, b.count))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// use is what happened to one key in one step.
type use struct {
	key           string
	hash          uint64
	reads, writes int64
	// The rows that read the key in this step or second, and how many of their reads came before.
	rows   []row
	before int64
}

// reader returns who makes a use's i-th read, modulo the number of clients.
func (u use) reader(i int64) int64 {
	i += u.before
	r := u.rows[i%int64(len(u.rows))]
	if r.named {
		return int64(r.client)
	}
	return int64(r.client) + i/int64(len(u.rows))
}

// sum appends one use for each key of the rows.
func sum(uses []use, rows []row) []use {
	slices.SortFunc(rows, byKey)
	for i, r := range rows {
		if i == 0 || r.key != rows[i-1].key {
			uses = append(uses, use{key: r.key, hash: ring.Hash(r.key), rows: rows[i:i]})
		}
		if u := &uses[len(uses)-1]; r.write {
			u.writes += int64(r.count)
		} else {
			u.reads, u.rows = u.reads+int64(r.count), u.rows[:len(u.rows)+1]
		}
	}
	return uses
}
