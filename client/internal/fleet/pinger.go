package fleet

import (
	"sync"
	"time"
)

// pinger keeps a link pinging, with no goroutine between pings.
type pinger struct {
	mu    sync.Mutex
	timer *time.Timer // nil unless it is running
}

// start pings at once, and then after each pause that ping returns.
func (p *pinger) start(ping func() time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(ping(), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.timer != nil {
			p.timer.Reset(ping())
		}
	})
}

// hurry cuts the present pause short.
func (p *pinger) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Reset(0)
	}
}

func (p *pinger) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer.Stop()
	p.timer = nil
}
