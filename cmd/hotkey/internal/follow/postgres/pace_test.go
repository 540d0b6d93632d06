package postgres

import (
	"io"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

const defaultTimeout = 15 * time.Second

func TestBlindSweepsThinOutUntilTheFaultEnds(t *testing.T) {
	p, now := newPace(defaultTimeout), time.Now()
	for range 2 {
		var seconds []int
		for second := range 1100 {
			if now = now.Add(time.Second); p.blindSweepDue(now, true) {
				seconds = append(seconds, second)
			}
		}
		require.Equal(t, []int{15, 45, 105, 225, 465, 765, 1065}, seconds)
		require.False(t, p.blindSweepDue(now, false))
	}
}

func TestAStreamThatKeepsBreakingIsOpenedLessOften(t *testing.T) {
	p := newPace(defaultTimeout)
	twentieth := func(streamed bool) (pause time.Duration) {
		for range 20 {
			pause = p.afterSession(time.Second, streamed, io.EOF)
		}
		return pause
	}
	require.Equal(t, defaultTimeout, twentieth(true))
	require.Equal(t, lastRetry, twentieth(false), "a try that fails sweeps nothing")
	require.Equal(t, firstRetry, p.afterSession(time.Hour, true, io.EOF))
}

func TestASlotWaitsLongerAfterEachTryInVain(t *testing.T) {
	p := newPace(defaultTimeout)
	p.afterSession(defaultTimeout, false, &pgconn.PgError{Code: lockNotAvailable})
	require.Equal(t, 2*defaultTimeout, p.slotWait.wait)
	p.afterSession(time.Hour, true, io.EOF)
	require.Equal(t, defaultTimeout, p.slotWait.wait)
}
