package workers_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client/internal/workers"
)

// A goroutine that is left when a bubble ends fails its test.

type job func()

func (j job) Run() { j() }

func TestNoJobWaitsForAnotherAndNoGoroutineStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool workers.Pool
		var started atomic.Int32
		for round := 1; round <= 3; round++ {
			pool.Go(job(runtime.Goexit))
			for range 100 {
				pool.Go(job(func() { started.Add(1); time.Sleep(time.Millisecond) }))
			}
			synctest.Wait()
			require.EqualValues(t, 100*round, started.Load())
			time.Sleep(2 * time.Millisecond)
		}
		time.Sleep(time.Second)
	})
}

func TestAClosedPoolRunsJobsAndKeepsNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool workers.Pool
		ran := make(chan bool)
		for range 2 {
			pool.Go(job(func() { ran <- true }))
			require.True(t, <-ran)
			pool.Close()
		}
	})
}
