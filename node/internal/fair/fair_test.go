package fair

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func takeAll(p *Pool, holder string) (taken int) {
	for p.Take(holder, 1) {
		taken++
	}
	return taken
}

func TestEachGreedyHolderLeavesHalfAndTheyEndUpEqual(t *testing.T) {
	p, held := NewPool(1000), map[string]int{}
	for _, holder := range []string{"a", "b", "c"} {
		held[holder] = takeAll(p, holder)
	}
	require.Equal(t, map[string]int{"a": 500, "b": 250, "c": 125}, held)
	for range 500 {
		for holder := range held {
			p.Return(holder, 1)
			held[holder] += takeAll(p, holder) - 1
		}
	}
	for _, amount := range held {
		require.InDelta(t, 250, amount, 2)
	}
}

func TestWaitersAreServedInOrderAndMayGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, results := NewPool(100), make(chan error, 2)
		require.True(t, p.Take("a", 50))
		first, giveUp := context.WithCancel(t.Context())
		go func() { results <- p.Wait(first, "a", 50) }()
		synctest.Wait()
		go func() { results <- p.Wait(t.Context(), "a", 10) }()
		synctest.Wait()
		require.NoError(t, p.Wait(t.Context(), "b", 10), "another holder waits for nobody")

		p.Return("a", 20)
		synctest.Wait()
		require.Empty(t, results)
		giveUp()
		require.ElementsMatch(t, []error{nil, context.Canceled}, []error{<-results, <-results})

		p.Return("a", 40)
		p.Return("b", 10)
		require.Equal(t, NewPool(100), p)
	})
}
