package simulation

import "time"

type route struct{ from, to string }

// pipe carries messages one way and in order, as TCP does: a cut holds them up,
// and only a reset loses them.
type pipe struct {
	from, to *process
	waiting  []parcel
	moving   bool
	reset    bool
}

type parcel struct {
	due     time.Duration
	deliver func()
}

func (p *pipe) route() route { return route{p.from.host, p.to.host} }

func (p *pipe) send(deliver func()) {
	w := p.from.w
	p.waiting = append(p.waiting, parcel{w.now + w.between(ms/10, w.maxDelay) + w.lags[p.route()], deliver})
	if !p.moving {
		p.move()
	}
}

func (p *pipe) move() {
	w := p.from.w
	if p.moving = len(p.waiting) > 0 && !p.reset && !p.to.dead; !p.moving {
		p.waiting = nil
		return
	}
	switch next := p.waiting[0]; {
	case w.now < next.due:
		w.after(next.due-w.now, p.move)
	case w.cuts[p.route()] > 0:
		w.after(w.between(20*ms, 200*ms), p.move)
	case w.now < p.to.pausedUntil:
		w.after(p.to.pausedUntil-w.now+w.between(0, 2*ms), p.move)
	default:
		p.waiting = p.waiting[1:]
		p.to.step(next.deliver)
		p.move()
	}
}

// post sends one message on a connection of its own.
func post(from, to *process, deliver func()) { (&pipe{from: from, to: to}).send(deliver) }

func (w *world) reaches(from, to string) bool {
	return w.cuts[route{from, to}]+w.cuts[route{to, from}] == 0
}

// cut stalls some routes until heal is called.
func (w *world) cut(routes ...route) (heal func()) {
	for _, r := range routes {
		w.cuts[r]++
	}
	return func() {
		for _, r := range routes {
			w.cuts[r]--
		}
	}
}

// between returns the routes, both ways, from one host to some others.
func between(host string, others ...string) (routes []route) {
	for _, other := range others {
		routes = append(routes, route{host, other}, route{other, host})
	}
	return routes
}
