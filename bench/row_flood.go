package main

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/bench/internal/report"
	"github.com/hotkey/hotkey/bench/internal/rig"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// floodRow sends one node many of the heaviest reports at once: just under 4 MiB, of the shortest keys.
func floodRow(b *bench) {
	const limit = 512 << 20
	calls, accesses := size(b, 40, 4), size(b, 830_000, 1000)
	cluster := b.StartCluster(1, longRule)
	node := cluster.Nodes[0]
	request := &pb.ReportRequest{App: rig.App, Accesses: slices.Repeat([]*pb.Access{{Key: "k"}}, accesses)}
	var callers errgroup.Group
	var accepted atomic.Int64
	for range calls {
		callers.Go(func() error {
			_, err := node.API.Report(b.Context(), request)
			if err == nil {
				accepted.Add(1)
			} else if status.Code(err) != codes.ResourceExhausted {
				return err
			}
			return nil
		})
	}
	require.NoError(b, callers.Wait())

	require.Positive(b, accepted.Load())
	require.Equal(b, int(accepted.Load())*accesses, cluster.Count("k"))
	b.Compare(report.Line{
		Work: fmt.Sprintf("A node's peak RSS under %d calls of `Report` with %s accesses each, of which it took %d", calls, report.Count(accesses), accepted.Load()),
		Unit: "MiB", Ours: node.PeakRSS() / (1 << 20), Target: report.AtMost(limit >> 20),
	})
}
