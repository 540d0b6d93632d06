package episode

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"github.com/hotkey/hotkey/detector"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// How many clients are counted for a key at once, and how many its episode names.
const maxClients, storedClients = 64, 10

// Client is a client's name, in a form that is quick to compare. The zero value has none.
type Client unique.Handle[string]

// Named returns the client of that name.
func Named(name string) Client { return Client(unique.Make(name)) }

func (c Client) String() string {
	if c == (Client{}) {
		return ""
	}
	return unique.Handle[string](c).Value()
}

// clients finds a key's busiest clients by the Space-Saving algorithm: a newcomer
// takes the place of the least busy. Any client with more than one part in
// maxClients of the traffic is among them.
type clients struct {
	names  []Client
	counts []clientCounts
}

type clientCounts struct {
	amounts
	// weight is its reads and writes, and those of the clients that had its place before.
	weight float64
	last   [detector.Measures]time.Duration // when it reported each
}

// add counts an amount, and returns how long the client took to gather it, up to a second.
func (c *clients) add(now time.Duration, client Client, m detector.Measure, amount float64) time.Duration {
	i := slices.Index(c.names, client)
	if i < 0 {
		i = c.admit(client)
	}
	counts := &c.counts[i]
	span := time.Second
	if counts.last[m] != 0 {
		span = min(max(0, now-counts.last[m]), span)
	}
	if counts.amounts[m], counts.last[m] = counts.amounts[m]+amount, now; m != detector.Bytes {
		counts.weight += amount
	}
	return span
}

func (c *clients) admit(client Client) (place int) {
	if len(c.names) < maxClients {
		c.names, c.counts = append(c.names, client), append(c.counts, clientCounts{})
		return len(c.names) - 1
	}
	for i := range c.counts {
		if c.counts[i].weight < c.counts[place].weight {
			place = i
		}
	}
	c.names[place], c.counts[place] = client, clientCounts{weight: c.counts[place].weight}
	return place
}

// inferReads gives clients the reads that their bytes stand for. The few reads that
// make a large value heavy are too few to have been sighted.
func (c *clients) inferReads(size uint32) {
	for i := range c.counts {
		if counts := &c.counts[i]; size > 0 {
			unseen := max(0, counts.amounts[detector.Bytes]/float64(size)-counts.amounts[detector.Reads])
			counts.amounts[detector.Reads] += unseen
			counts.weight += unseen
		}
	}
}

// fit scales the counts down until they are within sums, so that what is older than a window fades.
func (c *clients) fit(sums amounts) {
	for m, sum := range sums {
		var total float64
		for i := range c.counts {
			total += c.counts[i].amounts[m]
		}
		for i := 0; total > sum && i < len(c.counts); i++ {
			counts := &c.counts[i]
			counts.amounts[m] *= sum / total
			counts.weight = counts.amounts[detector.Reads] + counts.amounts[detector.Writes]
		}
	}
}

func (c *clients) readers() (n int) {
	for i := range c.counts {
		if c.counts[i].amounts[detector.Reads] >= 1 {
			n++
		}
	}
	return n
}

func (c *clients) busiest(n int) []*pb.ClientCount {
	var all []*pb.ClientCount
	for i, name := range c.names {
		counts := &c.counts[i].amounts
		if reads, writes := whole(counts[detector.Reads]), whole(counts[detector.Writes]); reads+writes > 0 {
			all = append(all, &pb.ClientCount{Name: name.String(), Reads: reads, Writes: writes})
		}
	}
	return busiest(all, n)
}

func busiest(all []*pb.ClientCount, n int) []*pb.ClientCount {
	slices.SortFunc(all, func(a, b *pb.ClientCount) int {
		return cmp.Or(cmp.Compare(b.GetReads()+b.GetWrites(), a.GetReads()+a.GetWrites()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return slices.Clone(all[:min(n, len(all))])
}
