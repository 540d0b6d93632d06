package apps

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	maxParallel = 64 // jobs of one plan
	// maxAsked keeps a store that is down from being tried by the whole fleet.
	maxAsked = 4
)

var (
	errNoClient = errors.New("no linked client has it")
	errTooSlow  = errors.New("no answer in time")
)

// DeleteShared has one client delete from each store that processes share. It
// comes before DeletePrivate, or a private tier would copy the old value back.
func (p Plan) DeleteShared(ctx context.Context, timeout time.Duration) []Failure {
	return run(ctx, timeout, p.shared, p.askOne)
}

// DeletePrivate has every client but the sender delete from the tiers that it has to itself.
func (p Plan) DeletePrivate(ctx context.Context, timeout time.Duration) []Failure {
	return run(ctx, timeout, p.private, p.askAll)
}

func run(ctx context.Context, timeout time.Duration, jobs []job, do func(context.Context, job) error) (failures []Failure) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for _, j := range jobs {
		group.Go(func() error {
			err := errTooSlow
			if ctx.Err() == nil {
				err = do(ctx, j)
			}
			if err != nil {
				mu.Lock()
				defer mu.Unlock()
				failures = append(failures, Failure{j.tier.tierID, err})
			}
			return nil
		})
	}
	_ = group.Wait()
	return failures
}

func timeLeft(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline)
}

func (j job) message(id uint64, timeout time.Duration) *pb.Down {
	return &pb.Down{Body: &pb.Down_Delete{Delete: &pb.Deletion{
		Id: id, Keys: wire.Bytes(j.keys), Prefixes: wire.Bytes(j.prefixes), AddsRows: j.addsRows,
		Stores: []string{j.tier.store}, Timeout: durationpb.New(timeout),
	}}}
}

func stopWaiting(links []*Link, id uint64) {
	for _, l := range links {
		l.take(id)
	}
}

// askOne asks one client after another, until one has deleted. A slow one is
// given company rather than given up, as it may be in the middle of a scan.
func (p Plan) askOne(ctx context.Context, j job) error {
	id, patience := p.app.deletions.Add(1), timeLeft(ctx)/3
	answers := make(chan answer, maxAsked)
	var asked []*Link
	defer func() { stopWaiting(asked, id) }()
	failure := errNoClient
	for pending := 0; ; {
		var joined <-chan struct{}
		wait := patience
		switch offer := p.app.choose(j, asked, p.sender); {
		case offer.done:
			return nil
		case offer.link != nil && len(asked) < maxAsked:
			asked, pending = append(asked, offer.link), pending+1
			offer.link.ask(j.message(id, timeLeft(ctx)), answers)
		case pending > 0:
		case offer.expectedFor > 0:
			joined, wait = offer.joined, offer.expectedFor
		default:
			return failure
		}
		select {
		case got := <-answers:
			if got.err == nil {
				return nil
			}
			failure, pending = got.failure(), pending-1
		case <-joined:
		case <-time.After(wait):
		case <-ctx.Done():
			if pending > 0 && errors.Is(failure, errNoClient) {
				return answer{asked[0], errTooSlow}.failure()
			}
			return failure
		}
	}
}

// askAll does not fail for a client that unlinks: its tier has most likely ended with it.
func (p Plan) askAll(ctx context.Context, j job) (failure error) {
	p.app.mu.RLock()
	pending := maps.Clone(j.tier.links)
	p.app.mu.RUnlock()
	delete(pending, p.sender)

	id := p.app.deletions.Add(1)
	message, answers := j.message(id, timeLeft(ctx)), make(chan answer, len(pending))
	for l := range pending {
		l.ask(message, answers)
	}
	for len(pending) > 0 {
		select {
		case got := <-answers:
			if delete(pending, got.from); got.err != nil && !errors.Is(got.err, errUnlinked) {
				failure = got.failure()
			}
		case <-ctx.Done():
			silent := slices.Collect(maps.Keys(pending))
			stopWaiting(silent, id)
			return answer{silent[0], errTooSlow}.failure()
		}
	}
	return failure
}
