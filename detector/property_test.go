package detector

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// history is the naive reference: the time of every read of a key.
type history []time.Duration

// atThresholdUntil returns when fewer than threshold of the reads so far will
// lie within span, or 0 if that is so already.
func (h history) atThresholdUntil(now, span time.Duration, threshold int) time.Duration {
	if len(h) < threshold || h[len(h)-threshold]+span < now {
		return 0
	}
	return h[len(h)-threshold] + span
}

func TestKeysHeatAndCoolAsAListOfTimestampsSays(t *testing.T) {
	for _, rule := range []Rule{
		{Threshold: 10, Window: time.Minute, Hold: 20 * sec},
		{Threshold: 1000, Window: 10 * sec, Hold: 3 * sec},
		{Threshold: 1000, Window: 10 * sec, Hold: time.Minute},
	} {
		t.Run(fmt.Sprintf("%d in %v, hold %v", rule.Threshold, rule.Window, rule.Hold), func(t *testing.T) {
			changes := 0
			for seed := range uint64(15) {
				changes += compareWithHistory(t, rule, seed)
			}
			require.Greater(t, changes, 150, "the traffic must cross the threshold often")
		})
	}
}

func compareWithHistory(t *testing.T, rule Rule, seed uint64) (changed int) {
	random := rand.New(rand.NewPCG(seed, 0))
	d, width, threshold := newDetector(t, rule), rule.Window/buckets, int(rule.Threshold)
	var (
		reads               history
		mustBeHot, mayBeHot time.Duration // until then
		hot                 bool
	)
	now := time.Duration(random.Int64N(int64(1000 * time.Hour)))
	for range 1000 {
		switch gap := time.Duration(random.Int64N(int64(2 * width))); random.IntN(25) {
		case 0:
			now += time.Duration(random.Int64N(int64(2 * (rule.Window + rule.Hold))))
		case 1, 2, 3, 4: // the last instant of a bucket
			now = now.Truncate(width) + width - 1
		case 5, 6, 7, 8:
			now++
		default:
			now += gap
		}
		count := random.IntN(threshold/10 + 1)
		if random.IntN(15) == 0 {
			count = threshold/2 + random.IntN(threshold/2+1)
		}
		reads = append(reads, slices.Repeat(history{now}, count)...)
		if until := reads.atThresholdUntil(now, rule.Window*9/10, threshold); until > 0 {
			mustBeHot = until + rule.Hold
		}
		if until := reads.atThresholdUntil(now, rule.Window, threshold); until > 0 {
			mayBeHot = until + rule.Hold
		}

		expire := d.Cool
		if random.IntN(2) == 0 {
			expire = d.Sweep
		}
		for _, change := range append(expire(now), read(d, now, "k", uint32(count))...) {
			require.Equal(t, Change{"k", !hot}, change, "seed %d", seed)
			if hot = change.Hot; hot {
				require.Greater(t, reads.atThresholdUntil(now, rule.Window, threshold), now, "seed %d: hot on too few reads", seed)
			}
			changed++
		}
		if hot != d.IsHot("k") || now < mustBeHot && !hot || now >= mayBeHot && hot {
			t.Fatalf("seed %d: at %v hot is %v; it must be until %v, and may be until %v", seed, now, hot, mustBeHot, mayBeHot)
		}
	}
	return changed
}

func TestTwoBurstsAtEveryPlaceInABucket(t *testing.T) {
	for start := time.Duration(0); start <= sec; start += 50 * time.Millisecond {
		for _, start := range []time.Duration{sec + start - 1, sec + start} {
			d := newDetector(t)
			d.Add(start, []Access{{"within", 500}, {"one short", 500}, {"too slow", 999}})
			d.Add(start+9*sec, []Access{{"within", 500}, {"one short", 499}})
			read(d, start+10*sec, "too slow", 999)
			require.Equal(t, []string{"within"}, hotKeys(d), "start %v", start)
		}
	}
}

func TestAReportThatArrivesLateDoesNotShortenTheHold(t *testing.T) {
	d := newDetector(t)
	read(d, 5*sec, "k", 999)
	read(d, 5*sec-1, "k", 1) // it read the clock first, and got the lock second
	require.Equal(t, 15*sec+DefaultHold, d.Status(5*sec, "k").Until)
}

func TestCountsSurviveTheWrapOfTheBucketNumber(t *testing.T) {
	d := newDetector(t, Rule{Window: MinWindow})
	wrap := (1 << 32) * (MinWindow / buckets)
	read(d, wrap-1, "k", 600)
	require.Equal(t, []Change{{"k", true}}, read(d, wrap+MinWindow/2, "k", 400))
	require.EqualValues(t, 400, d.Status(wrap+MinWindow, "k").Count)
}
