package apps

import (
	"cmp"
	"slices"
	"time"
)

// relinkWithin is how long a store's clients are waited for, after this node
// has started or the last of them has lost its link.
const relinkWithin = 2 * time.Second

// choice is who can do a job.
type choice struct {
	link *Link
	done bool // the sender has done it, or the store went with its last client
	// While nobody can, a client is expected for this long. joined tells of its coming.
	expectedFor time.Duration
	joined      <-chan struct{}
}

func (a *App) choose(j job, asked []*Link, sender *Link) choice {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if len(j.tier.links) > 0 {
		return choice{link: lessBusy(j.tier, asked)}
	}
	// A release may have given the store's cache another prefix.
	var found choice
	for t := range a.tiers.all() {
		if len(t.links) > 0 && j.coveredBy(t) {
			_, own := t.links[sender]
			found = choice{link: cmp.Or(found.link, lessBusy(t, asked)), done: found.done || own}
		}
	}
	if found != (choice{}) {
		return found
	}
	return choice{done: !j.tier.lasting(), expectedFor: relinkWithin - time.Since(j.tier.unlinked), joined: a.joined}
}

// lessBusy takes the better of two links, which the order of a map makes random.
func lessBusy(t *tier, except []*Link) (first *Link) {
	for l := range t.links {
		switch {
		case slices.Contains(except, l):
		case first == nil:
			first = l
		case l.unanswered.Load() < first.unanswered.Load():
			return l
		default:
			return first
		}
	}
	return first
}
