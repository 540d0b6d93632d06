package simulation

import (
	"slices"
	"strings"

	"github.com/hotkey/hotkey/internal/confirm"
	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// write is a change of one key, or of all with a prefix.
type write struct {
	keys, prefixes []string
	versions       map[string]int
}

func (w *world) commit(key string) write {
	if prefix, ok := strings.CutSuffix(key, "*"); ok {
		changed := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, prefix) })
		return write{prefixes: []string{prefix}, versions: w.ledger.write(changed)}
	}
	return write{keys: []string{key}, versions: w.ledger.write([]string{key})}
}

// write commits a change and invalidates it, as the SDK does.
func (c *client) write(key string) {
	change := c.w.commit(key)
	c.core.Discard(change.keys, change.prefixes)
	c.w.ledger.bind(c, change.versions, 0)
	routes := c.core.Router.Routes()
	var reach []string
	for _, link := range routes.Links {
		reach = append(reach, link.ID)
	}
	c.attempt(change, routes.View, reach, func(id string, request *pb.Invalidation, answer func(error)) {
		c.linkTo(id).invalidate(request, answer)
	})
}

// write does the same for a writer that calls this node's API.
func (n *node) write(key string, reach []string) {
	n.attempt(n.w.commit(key), n.view, reach, func(id string, request *pb.Invalidation, answer func(error)) {
		if peer := n.w.running(id); peer == n {
			n.confirm(request, answer)
		} else if peer != nil {
			post(n.process, peer.process, func() {
				peer.confirm(request, func(err error) { post(peer.process, n.process, func() { answer(err) }) })
			})
		}
	})
}

// attempt asks the nodes once, and waits for as long as they take. A retry would
// be another write to the ledger, and could only hide a lost one.
func (p *process) attempt(change write, view *lease.View, reach []string, send func(id string, request *pb.Invalidation, answer func(error))) {
	w := p.w
	w.ledger.unconfirmed++
	if len(reach) == 0 {
		return
	}
	w.random.Shuffle(len(reach), func(i, j int) { reach[i], reach[j] = reach[j], reach[i] })
	attempt := confirm.Plan(p.Now(), view, reach, change.keys, change.prefixes)[0]
	var answers []error
	for nth, id := range attempt.Nodes {
		send(id, attempt.Request(nth), func(err error) {
			if answers = append(answers, err); len(answers) == len(attempt.Nodes) && attempt.Judge(p.Now(), answers) == nil {
				w.ledger.unconfirmed--
				w.ledger.confirmed(change.versions)
			}
		})
	}
}
