package hold

import (
	"slices"
	"time"
)

// poll asks the links, as they are at one moment, who owns each partition.
// Nodes go by name: one process runs under a name, whatever its disk.
type poll struct {
	listening []*Link
	// unheard are the names in any roster that are not listened to at all.
	unheard []string
}

func newPoll(links []*Link) (p poll) {
	for _, l := range links {
		if l.listening {
			p.listening = append(p.listening, l)
		}
	}
	for _, l := range links {
		for _, node := range l.view.Nodes {
			heard := slices.ContainsFunc(p.listening, func(l *Link) bool { return l.id == node.ID })
			if !heard && !slices.Contains(p.unheard, node.Name) {
				p.unheard = append(p.unheard, node.Name)
			}
		}
	}
	return p
}

func (l *Link) names(owner *Link, partition int) bool {
	return len(l.view.Table) > 0 && l.view.Owners[l.view.Table[partition]] == owner.id
}

// dissenter returns the name of the node that does not vouch for an owner, or ""
// if all do. It fails if there are two, or if the owner itself is one.
func (p poll) dissenter(owner *Link, partition int) (name string, ok bool) {
	if !owner.listening || len(p.unheard) > 1 {
		return "", false
	}
	if len(p.unheard) == 1 {
		name = p.unheard[0]
	}
	for _, l := range p.listening {
		if l.names(owner, partition) {
			continue
		}
		if name != "" && name != l.name {
			return "", false
		}
		name = l.name
	}
	return name, name != owner.name
}

// begin returns the standing of a new lease, if there can be one.
func (p poll) begin(partition int) (standing, bool) {
	for _, owner := range p.listening {
		if name, ok := p.dissenter(owner, partition); ok && name == "" {
			return standing{owner: owner}, true
		} else if ok {
			return standing{owner, name, never}, true
		}
	}
	return standing{}, false
}

// extend returns the standing with which a lease goes on, if it does.
func (p poll) extend(s standing, partition int, now time.Duration) (standing, bool) {
	switch name, ok := p.dissenter(s.owner, partition); {
	case !ok:
		return s, false
	case name == "":
		s.agreedAt = min(s.agreedAt, now)
		return s, true
	default:
		return standing{s.owner, name, never}, s.excused == "" || s.excused == name
	}
}
