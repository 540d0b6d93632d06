// Package workers runs jobs on goroutines that it keeps for a moment. A new
// goroutine must first grow its stack, which can cost more than a short job.
package workers

import (
	"context"
	"runtime/pprof"
	"sync"
	"time"
)

// linger is the longest that a goroutine waits for another job.
const linger = 100 * time.Millisecond

// Job is work for a goroutine.
type Job interface{ Run() }

// Pool has as many goroutines as it has jobs, and soon none when it has no more.
// Its zero value is ready.
type Pool struct {
	mu     sync.Mutex
	idle   []chan Job  // the last has the warmest stack
	expiry *time.Timer // of the idle ones, or nil
	closed bool
}

// Go starts a job at once, with no profiler labels.
func (p *Pool) Go(job Job) {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		go p.work(job)
		return
	}
	worker := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	worker <- job
}

// Close lets no goroutine linger. Later jobs still run.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.dismiss()
}

func (p *Pool) work(job Job) {
	for jobs := make(chan Job, 1); job != nil; job = <-jobs {
		pprof.SetGoroutineLabels(context.Background())
		if job.Run(); !p.rest(jobs) {
			return
		}
	}
}

// rest reports whether a worker is to wait for another job.
func (p *Pool) rest(worker chan Job) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	if p.idle = append(p.idle, worker); p.expiry == nil {
		p.expiry = time.AfterFunc(linger, p.dismiss)
	}
	return true
}

func (p *Pool) dismiss() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, worker := range p.idle {
		close(worker)
	}
	if p.expiry != nil {
		p.expiry.Stop()
	}
	p.idle, p.expiry = nil, nil
}
