package peer

import (
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/bench/internal/rig"
	"github.com/hotkey/hotkey/internal/testkit/relay"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// StartPeriodic puts a relay before each node, and returns the address of one.
// Clients that take it as their seed are told to report once an interval, and
// never early. They still report at once after a whole interval without reads,
// or with over 100,000 keys waiting, so the caller must avoid both.
func StartPeriodic(r *rig.Rig, cluster *rig.Cluster, interval time.Duration) (seed string) {
	nodes := map[string]*grpc.ClientConn{}
	for _, n := range cluster.Nodes {
		nodes[n.GRPC] = r.Dial(n.GRPC)
	}
	return relay.Start(r, nodes, func(message *pb.Down) {
		if pace := message.GetPace(); pace != nil {
			pace.Interval, pace.EarlyShare, pace.Awaited = durationpb.New(interval), math.Inf(1), nil
		}
	})
}
