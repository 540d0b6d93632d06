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

// Demand replaces what a client asks of this node's limited keys, and answers
// with its share of each one's limit.
func (l *Link) Demand(rates map[string]float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range rates {
		if !l.detector.IsHot(key) || l.detector.Rules().Match(key).Limit.Count == 0 {
			delete(rates, key)
		}
	}
	l.setDemands(rates)
	shares := &pb.Amounts{}
	for key, rate := range rates {
		// Before all clients have spoken, the first would get the whole limit.
		if d := l.demand[key]; l.now()-d.since > wire.DemandInterval*3/2 {
			shares.Keys = append(shares.Keys, []byte(key))
			shares.Amounts = append(shares.Amounts, d.share(rate, l.detector.Rules().Match(key).Limit.PerSecond()))
		}
	}
	if len(shares.Keys) > 0 {
		l.queue.Push(&pb.Down{Body: &pb.Down_Shares{Shares: shares}})
	}
}

func (l *Link) setDemands(rates map[string]float64) {
	for key, rate := range rates {
		if l.demand[key] == nil {
			l.demand[key] = &demand{since: l.now()}
		}
		l.demand[key].total += rate
		l.demand[key].clients++
	}
	for key, rate := range l.demands {
		d := l.demand[key]
		d.total -= rate
		if d.clients--; d.clients == 0 {
			delete(l.demand, key)
		}
	}
	l.demands = rates
}
