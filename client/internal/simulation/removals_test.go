package simulation

import (
	"regexp"
	"testing"

	"github.com/hotkey/hotkey/internal/testkit/removal"
)

const (
	sdk    = "../"
	shared = "../../../internal/"
	server = "../../../node/internal/"
)

// safeguards are the rules that freshness rests on. One with a script is beyond the reach of chance.
var safeguards = []struct{ name, file, code, without, script string }{
	{name: "a hold is refused after an invalidation", file: server + "directory/directory.go",
		code: "since[i] < max(d.buckets.invalidated[s%buckets], d.before)", without: "false"},
	{name: "the count is from before the load", file: sdk + "hold/link.go",
		code: "= h.hash, h.since", without: "= h.hash, l.heard.Load()"},
	{name: "a value waits for its hold", file: sdk + "store/evict.go",
		code: "s.setValue(e, v); e.hold.Granted()", without: "s.setValue(e, v); true"},
	{name: "a reader joins no load before its hold", file: sdk + "store/read.go",
		code: "load.Kept && load.hold.Granted() &&", without: "load.Kept &&"},
	{name: "a holder outlasts a push", file: server + "directory/directory.go",
		code: "if h.holds.has(s) {\n\t\t\ttell(link)", without: "if h.holds.has(s) {\n\t\t\ttell(link); d.Release(link, hash)"},
	{name: "keys in one slot are held apart", file: server + "directory/slots.go",
		code: "if c.holds--; c.holds > 0 {", without: "if c.holds = 0; false {"},
	{name: "a node waits for its holders", file: server + "hub/invalidate.go",
		code: "\tp.waiting++\n\tl.unapplied = append(l.unapplied, p)\n"},
	{name: "one node confirms nothing", file: server + "hub/invalidate.go",
		code: "verdict = errAlone", without: "verdict = nil"},
	{name: "a node tells everyone of a third node's key", file: server + "hub/invalidate.go",
		code: "case !a.partnerOwns(i, key):", without: "case false:"},
	{name: "a prefix goes to everyone", file: server + "hub/invalidate.go",
		code: "if len(toAll)+len(i.Prefixes) > 0 {", without: "if len(toAll) > 0 {"},
	{name: "both answers come in time", file: shared + "confirm/plan.go",
		code: "now-a.sent > lease.ConfirmWithin", without: "false", script: "TookLonger"},
	{name: "two nodes admit a newcomer", file: shared + "lease/member.go",
		code: "admitted >= 2", without: "admitted >= 1", script: "OnlyOneOtherKnows"},
	{name: "a lease needs its owner", file: sdk + "hold/poll.go",
		code: "case !ok:\n\t\treturn s, false", without: "case !ok && name != s.owner.name && s.owner.listening:\n\t\treturn s, false"},
	{name: "a node that names another owner is not listened to", file: sdk + "hold/poll.go",
		code: "if l.names(owner, partition) {", without: "if l != owner || l.names(owner, partition) {", script: "NamesAnotherOwner"},
	{name: "the proof is the oldest pong", file: sdk + "hold/table.go",
		code: "l.listening && l.name != p.excused", without: "l == p.owner", script: "HearsOnlyTheOwner"},
	{name: "only one node is excused", file: sdk + "hold/poll.go",
		code: " || len(p.unheard) > 1", script: "LosesTwoNodes"},
	{name: "a node stays excused for a while", file: sdk + "hold/table.go",
		code: "p.agreedAt+lease.Outlast(lease.ConfirmWithin)", without: "p.agreedAt", script: "StaysExcused"},
	{name: "a value keeps the lease that its load began under", file: sdk + "hold/table.go",
		code: "\t\t\tt.end(partition)\n", without: "if _, anew := poll.begin(partition); !anew { t.end(partition) }\n"},
	{name: "an invalidation discards loads in flight", file: sdk + "store/store.go",
		code: "\t\tloads.live = nil\n"},
	{name: "a value without a hold runs out", file: sdk + "hold/table.go",
		code: "g.during = fixed(0)", without: "g.during = fixed(never)"},
	{name: "old values go soon after a new lease begins", file: sdk + "hold/table.go",
		code: "old.cutoff.Store(int64(now + handover))"},
	{name: "a short lease counts once it is acknowledged", file: server + "hub/term.go",
		code: "length, max(l.term.length, length)", without: "length, length", script: "OnceItIsAcknowledged"},
	{name: "a short lease bounds a new value too", file: sdk + "hold/lease.go",
		code: "s.start+time.Duration(p.term.Load())", without: "s.start+lease.Term", script: "OutwaitsAShortLease"},
	{name: "a writer allows for a slow clock", file: server + "hub/invalidate.go",
		code: "lease.Outlast(l.term.length)", without: "l.term.length+0*lease.Term", script: "OutwaitsAShortLease"}, // which keeps the import in use
}

var staleRead = regexp.MustCompile(`((?:-seed \d+: )?at \S+, \S+ read version \d+ of \S+, and \d+ was due from [\d.ms]+)`)

func TestRemovingASafeguardLeadsToAStaleRead(t *testing.T) {
	for _, s := range safeguards {
		t.Run(s.name, func(t *testing.T) {
			flags := []string{"-run", "NoSchedule", "-schedules", "2000"}
			if s.script != "" {
				flags = []string{"-run", s.script}
			}
			removal.Safeguard{File: s.file, Code: s.code, Without: s.without}.Check(t, staleRead, flags...)
		})
	}
}
