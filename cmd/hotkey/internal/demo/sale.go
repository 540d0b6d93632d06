package demo

import (
	"slices"
	"time"

	"github.com/hotkey/hotkey/detector"
)

// The keys of the flash sale. Each shows another way in which a key can hurt.
const (
	saleKey     = prefix + "7777"         // read by everyone
	stockKey    = stockPrefix + "7777"    // a counter that is mostly written
	pageKey     = pagePrefix + "sale"     // a large value that is seldom read
	checkoutKey = checkoutPrefix + "7777" // called more often than its limit admits
)

var sale = wave{visit: visit{readPrice, saleKey}, start: 2 * time.Second, rise: 5 * time.Second, stay: 2 * time.Second, fall: 8 * time.Second, peak: 3000}

// saleWaves returns the sale with all that it brings along.
func saleWaves() []wave {
	along := func(act action, key string, peak float64) wave {
		w := sale
		w.visit, w.peak = visit{act, key}, peak
		return w
	}
	return []wave{
		sale,
		along(takeStock, stockKey, 280), along(countStock, stockKey, 10),
		along(readPage, pageKey, 18), along(checkOut, checkoutKey, 500),
	}
}

// ledger is the shop's own count of the sale's reads, to hold against the cluster's history.
type ledger struct {
	times    []time.Time
	byServer map[string]int
}

func (l *ledger) add(server string) {
	l.times = append(l.times, time.Now())
	l.byServer[server]++
}

// busiest returns the server with the most reads, and their number.
func (l *ledger) busiest() (server string, reads int) {
	for name, n := range l.byServer {
		if n > reads {
			server, reads = name, n
		}
	}
	return server, reads
}

// reached returns when the reads first met a rule's threshold, if they did.
func (l *ledger) reached(rule *detector.Rule) (time.Time, bool) {
	for i, at := range l.times {
		if l.within(rule.Window, i) >= int(rule.Threshold) {
			return at, true
		}
	}
	return time.Time{}, false
}

// peak returns the most reads in any one second.
func (l *ledger) peak() (most int) {
	for i := range l.times {
		most = max(most, l.within(time.Second, i))
	}
	return most
}

// within counts the reads in the span that ends with read i.
func (l *ledger) within(span time.Duration, i int) int {
	first, _ := slices.BinarySearchFunc(l.times, l.times[i].Add(-span+1), time.Time.Compare)
	return i + 1 - first
}
