package hub

import (
	"time"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// reserved is the part of a limit that is divided evenly even in an overload, so
// that no client is left with nothing if this node dies.
const reserved = 0.02

// demand is how often the whole fleet asks to be admitted for one key.
type demand struct {
	total   float64
	clients int
	since   time.Duration
}

// share divides a limit in proportion to demand. What nobody asks for is
// divided evenly, so that a quiet client has room for its next call.
func (d *demand) share(rate, limit float64) float64 {
	asked := min(d.total/limit, 1-reserved)
	return rate/max(limit, d.total/(1-reserved)) + (1-asked)/float64(d.clients)
}

// demand replaces what a client asks of this node's limited keys, and answers
// with its share of each one's limit.
func (l *Link) demand(rates map[string]float64) {
	a := l.app
	for key := range rates {
		if !a.detector.IsHot(key) || a.detector.Rules().Match(key).Limit.Count == 0 {
			delete(rates, key)
		}
	}
	l.setDemands(rates)
	shares := &pb.Amounts{}
	for key, rate := range rates {
		// Before all clients have spoken, the first would get the whole limit.
		if d := a.demand[key]; a.now()-d.since > wire.DemandInterval*3/2 {
			shares.Keys = append(shares.Keys, []byte(key))
			shares.Amounts = append(shares.Amounts, d.share(rate, a.detector.Rules().Match(key).Limit.PerSecond()))
		}
	}
	if len(shares.Keys) > 0 {
		l.queue.Push(&pb.Down{Body: &pb.Down_Shares{Shares: shares}})
	}
}

func (l *Link) setDemands(rates map[string]float64) {
	a := l.app
	for key, rate := range rates {
		if a.demand[key] == nil {
			a.demand[key] = &demand{since: a.now()}
		}
		a.demand[key].total += rate
		a.demand[key].clients++
	}
	for key, rate := range l.demands {
		d := a.demand[key]
		d.total -= rate
		if d.clients--; d.clients == 0 {
			delete(a.demand, key)
		}
	}
	l.demands = rates
}
