package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"google.golang.org/grpc/status"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/signal"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// seedsAtOnce is how many seeds are asked together, so that a silent one delays nothing.
const seedsAtOnce = 3

func (f *Fleet) unlinked() bool { return len(f.config.Router.Routes().Links) == 0 }

// keepDiscovering asks the seeds whenever no link is left. While there is one,
// its views say where the other nodes are.
func (f *Fleet) keepDiscovering() {
	for {
		for failures := 0; f.unlinked(); failures++ {
			if found := f.discover(); found && !clock.Sleep(f.ctx, maxBackoff) || !f.backOff(f.ctx, failures) {
				return
			}
		}
		if !signal.Wait(f.ctx, f.stranded) {
			return
		}
		clock.Sleep(f.ctx, clock.Between(maxBackoff/2, maxBackoff)+2*f.spread()) // the known addresses get the first try
	}
}

func (f *Fleet) discover() bool {
	found, problem := f.askSeeds()
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.ctx.Err() != nil || !f.unlinked():
	case found != nil:
		f.cluster = found.GetCluster()
		f.track(wire.DecodeRoster(found.GetNodes()).Active())
	default:
		if f.problem == nil {
			f.config.Logger.Warn("hotkey: cannot reach the cluster; reads go on without it", "app", f.config.App, "error", problem)
		}
		f.problem = problem
	}
	return found != nil
}

// askSeeds returns the first answer, or why there was none.
func (f *Fleet) askSeeds() (found *pb.DiscoverResponse, problem error) {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	f.mu.Lock()
	request := &pb.DiscoverRequest{App: f.config.App, Cluster: f.cluster, Protocol: wire.Protocol}
	f.mu.Unlock()
	seeds := slices.Clone(f.config.Seeds)
	rand.Shuffle(len(seeds), func(i, j int) { seeds[i], seeds[j] = seeds[j], seeds[i] })
	seeds = seeds[:min(len(seeds), seedsAtOnce)]

	type answer struct {
		*pb.DiscoverResponse
		err error
	}
	answers := make(chan answer, len(seeds))
	for _, seed := range seeds {
		f.workers.Go(func() {
			response, err := ask(ctx, f.config.Caller, seed, request)
			if err != nil {
				err = fmt.Errorf("%s: %s", seed, status.Convert(err).Message())
			}
			answers <- answer{response, err}
		})
	}
	for range seeds {
		a := <-answers
		if a.err == nil {
			return a.DiscoverResponse, nil
		}
		problem = errors.Join(problem, a.err)
	}
	return nil, problem
}
