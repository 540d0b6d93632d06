package limit

import (
	"cmp"
	"iter"
	"time"

	"github.com/hotkey/hotkey/client/internal/fleet"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// maxDemandBytes keeps a client's demand on one node within one message.
const maxDemandBytes = 2 << 20

// Demand is what a client has last asked of each owner. The zero value has asked nothing.
type Demand struct {
	stated map[*fleet.Link]*pb.Amounts
}

// State tells each owner how often its keys are called, or that they no longer are.
func (d *Demand) State(now time.Duration, routes *fleet.Routes, buckets iter.Seq2[string, *Bucket]) {
	demands, sizes := map[*fleet.Link]*pb.Amounts{}, map[*fleet.Link]int{}
	for key, b := range buckets {
		owner := routes.To(key).Link
		demand := b.measure(now, routes.Pace.Clients, owner != nil)
		if demand == 0 || sizes[owner] > maxDemandBytes {
			continue
		}
		if demands[owner] == nil {
			demands[owner] = &pb.Amounts{}
		}
		amounts := demands[owner]
		amounts.Keys, amounts.Amounts = append(amounts.Keys, []byte(key)), append(amounts.Amounts, demand)
		sizes[owner] += len(key) + 16
	}
	for _, link := range routes.Links {
		if demands[link] != nil || d.stated[link] != nil {
			link.Send(&pb.Up{Body: &pb.Up_Demand{Demand: cmp.Or(demands[link], &pb.Amounts{})}})
		}
	}
	d.stated = demands
}
