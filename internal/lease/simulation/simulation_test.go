package simulation

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	schedules = flag.Uint64("schedules", 200, "how many schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule")
	removals  = flag.Bool("removals", false, "show that a stale read follows from removing each rule of the model")
)

func TestReadsStayFreshAndLeasesReturn(t *testing.T) {
	var total tally
	for i := range *schedules {
		w := run(*firstSeed+i, none)
		require.Empty(t, w.violation, "replay it with -seed %d -schedules 1", *firstSeed+i)
		total.add(w.tally)
	}
	t.Logf("%d schedules: %+v", *schedules, total)
	require.Greater(t, total.hits, total.reads/2, "a cache that serves little is fresh for nothing")
	require.Greater(t, total.leasedHits, total.reads/50)
	require.Greater(t, total.strict, total.weak/4)
}

func TestASeedReplaysAlike(t *testing.T) {
	require.Equal(t, run(7, none).tally, run(7, none).tally)
}

// rule is a duty of nodes, clients or operators that the model can leave out.
type rule string

const (
	none rule = ""

	waitForAdmission     rule = "a new node waits to be admitted"
	onlyAdmittedAnswer   rule = "only an admitted node answers"
	queueViews           rule = "a change of view is queued on every link"
	oneQueue             rule = "pongs share the ordered queue"
	rememberCooled       rule = "a key that just cooled is still pushed"
	othersAlwaysPush     rule = "a node that is not the owner always pushes"
	waitForAcks          rule = "a push waits for acknowledgements"
	proofIsSendTime      rule = "proof is the time that the ping was sent"
	valuesExpire         rule = "a value expires without proof"
	stampAtStart         rule = "a load is stamped when it starts"
	cacheOnlyAnnounced   rule = "only announced keys are cached while the owner is linked"
	viewsEndClaims       rule = "a view ends the claims of a former owner"
	discardOrphans       rule = "unannounced values go when the owner is back"
	coolingDiscards      rule = "cooling discards the value"
	discardLoads         rule = "loads in flight are discarded too"
	joinOnlyFreshLoads   rule = "a read joins only a load that could be served"
	discardBeforeSending rule = "the writer discards its own value"

	newcomersMeetTheCluster rule = "new nodes do not meet apart from the cluster"
	lostDisksWerePassedOn   rule = "a lost disk was not the only record of a node"
)

func TestRemovingARuleIsCaught(t *testing.T) {
	rules := []rule{valuesExpire, waitForAcks, discardLoads} // these show within a few schedules
	if *removals {
		rules = append(rules, waitForAdmission, onlyAdmittedAnswer, queueViews, oneQueue, rememberCooled,
			othersAlwaysPush, proofIsSendTime, stampAtStart, cacheOnlyAnnounced, viewsEndClaims, discardOrphans,
			coolingDiscards, joinOnlyFreshLoads, discardBeforeSending, newcomersMeetTheCluster, lostDisksWerePassedOn)
	}
	for _, removed := range rules {
		t.Run(string(removed), func(t *testing.T) {
			for i := range *schedules {
				if w := run(*firstSeed+i, removed); w.stale {
					t.Logf("seed %d: %s", *firstSeed+i, w.violation)
					return
				}
			}
			t.Errorf("no stale read in %d schedules", *schedules)
		})
	}
}
