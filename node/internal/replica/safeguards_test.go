package replica_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/hotkey/hotkey/internal/testkit/removal"
)

// safeguards are pieces of the source, each with what takes its place when it is removed.
var safeguards = []struct {
	name, file, code, without string
	// scripted safeguards are left to the scripts: random schedules seldom or never need them.
	scripted bool
}{
	{name: "a ballot must be the highest to be reserved", file: "votes.go", code: "case ballot > response.GetHighest():", without: "default:"},
	{name: "a reservation shuts out lower ballots", file: "votes.go", code: " || record.GetBallot() < r.reserved[app]"},
	{name: "a newer record is never replaced", file: "votes.go", code: " || compareRecords(record, old) < 0"},
	{name: "a reservation is saved", file: "votes.go", code: "r.reserved[app], r.unsaved = ballot, true", without: "r.reserved[app] = ballot", scripted: true},
	{name: "a record is saved before it counts", file: "votes.go", code: "r.records[app], r.unsaved = record, true", without: "r.records[app] = record"},
	{name: "a vote is for one epoch", file: "votes.go", code: " && compareEpochs(epoch, r.epoch) == 0"},
	{name: "accepting the next voters ends writes", file: "votes.go", code: " && r.accepted == nil"},
	{name: "a write needs a majority", file: "writer.go", code: "voters/2+1", without: "(voters+1)/2"},
	{name: "records are ordered by epoch first", file: "order.go", code: "compareEpochs(a.GetEpoch(), b.GetEpoch()), ", scripted: true},
	{name: "records come before the election", file: "replica.go", code: "append(news, electionNews(r.told))", without: "append([]*pb.News{electionNews(r.told)}, news...)"},
	{name: "records are passed on", file: "replica.go", code: "r.host.Tell(recordNews(record))"},
	{name: "a promise is saved", file: "replica.go", code: "if !changed && !r.unsaved {", without: "if changed { r.told = election; r.host.Tell(electionNews(election)) }; changed = false; if !r.unsaved {"},
	{name: "a follower hears only what was saved", file: "replica.go", code: "electionNews(r.told))", without: "electionNews(r.election()))"},
	{name: "a promise shuts out lower rounds", file: "election.go", code: "compareRounds(latest.GetAccepted(), r.promised) >= 0", without: "true", scripted: true},
	{name: "a round proposes what was accepted before", file: "election.go", code: "next := latest.GetNext()", without: "var next *pb.Epoch"},
	{name: "a proposal waits for a quorum's promises", file: "election.go", code: " && r.quorumAt(r.promised, (*pb.Election).GetPromised)"},
	{name: "an epoch waits for a quorum to accept", file: "election.go", code: " && r.quorumAt(r.accepted, (*pb.Election).GetAccepted)"},
	{name: "a stalled round is replaced", file: "election.go", code: "r.stalled > min(r.promised.GetNumber(), maxPatience)", without: "false"},
	{name: "the first election needs the whole roster", file: "quorum.go", code: " && r.wholeRoster(agrees)"},
	{name: "only an admitted node counts the first election", file: "quorum.go", code: "r.self.Admitted && ", scripted: true},
	{name: "retired voters still count in the majority", file: "quorum.go", code: "2*count(voters) > len(voters)", without: "2*count(voters) > len(remaining)", scripted: true},
	{name: "half is a quorum only if the rest are retired", file: "quorum.go", code: "2*count(voters) > len(voters)", without: "2*count(voters) >= len(voters)"},
	{name: "only an operator gives up a majority", file: "quorum.go", code: "r.recovering && r.Lost() != nil", without: "r.Lost() != nil"},
	{name: "recovery waits for the whole roster", file: "quorum.go", code: "return id == r.self.ID ||", without: "return id != \"\" ||", scripted: true},
	{name: "the older cluster prevails", file: "order.go", code: "cmp.Compare(founded(b), founded(a)),", without: "cmp.Compare(founded(b)/math.MaxInt64, founded(a)/math.MaxInt64),", scripted: true},
	{name: "records of format 1 join the cluster", file: "election.go", code: "if record.GetEpoch() == nil {", without: "if false {", scripted: true},
}

var (
	scheduleFailed = regexp.MustCompile(`(lost \w+|forked|no write succeeds|ends in).*?, after: (seed \d+)`)
	scriptFailed   = regexp.MustCompile(`--- FAIL: (Test\w+)`)
)

// Without -removals this only keeps the list in step with the source.
func TestRemovingASafeguardIsCaught(t *testing.T) {
	for _, safeguard := range safeguards {
		t.Run(safeguard.name, func(t *testing.T) {
			choose, verdict := "-run", scheduleFailed
			if safeguard.scripted {
				choose, verdict = "-skip", scriptFailed
			}
			removal.Safeguard{File: safeguard.file, Code: safeguard.code, Without: safeguard.without}.
				Check(t, verdict, choose, "TestNoSchedule", "-schedules", fmt.Sprint(*schedules))
		})
	}
}
