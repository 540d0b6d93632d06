package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hotkey/hotkey/internal/clock"
	"github.com/hotkey/hotkey/internal/show"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// heavyEvery is how often watch asks for the heavy keys, which are in no stream.
const heavyEvery = 2 * time.Second

// weight is what only a HEAVY event has.
type weight struct {
	Reached   []string `json:"reached"`
	WriteRate float64  `json:"write_rate"`
	ByteRate  float64  `json:"byte_rate"`
}

func (w weight) rates() string {
	var rates []string
	if slices.Contains(w.Reached, "writes") {
		rates = append(rates, show.Rate(w.WriteRate)+" writes/s")
	}
	if slices.Contains(w.Reached, "bytes") {
		rates = append(rates, byteSize(w.ByteRate).String()+"/s")
	}
	return strings.Join(rates, " and ")
}

// heavyKeys has the HEAVY event of each key that has not eased since.
type heavyKeys map[string]event

// update returns what has changed by a listing of all hot and heavy keys.
func (known heavyKeys) update(listing *pb.ListHotKeysResponse, now time.Time) (events []event) {
	gone := maps.Clone(known)
	for _, k := range listing.GetKeys() {
		reached := slices.DeleteFunc(measureNames(k.GetReached()), func(name string) bool { return name == "reads" })
		if len(reached) == 0 {
			continue
		}
		key := wire.Key(k)
		delete(gone, key)
		if _, told := known[key]; !told && !k.GetHot() {
			known[key] = event{
				Time: now, Type: "heavy", jsonKey: keyOf(k), Since: now.Add(-k.GetHotFor().AsDuration()), turned: true,
				weight: &weight{reached, k.GetPeakWriteRate(), k.GetPeakByteRate()},
			}
			events = append(events, known[key])
		}
	}
	if len(listing.GetUnreachable()) > 0 { // their keys may be as heavy as ever
		return events
	}
	for _, key := range slices.Sorted(maps.Keys(gone)) {
		events = append(events, event{Time: now, Type: "eased", jsonKey: gone[key].jsonKey, Since: gone[key].Since, turned: true})
		delete(known, key)
	}
	return events
}

// watchHeavy tells of the keys that turn heavy or ease, until ctx ends or tell fails.
func (c *watchCmd) watchHeavy(ctx context.Context, con console, app string, tell func(event) error) error {
	known, started, failing := heavyKeys{}, false, false
	for running := true; running; running = clock.Sleep(ctx, heavyEvery) {
		listing, err := c.listHeavy(ctx, app)
		if err != nil && !failing && ctx.Err() == nil {
			con.note("Cannot list the heavy keys, and will keep trying: %v", err)
		}
		if failing = err != nil; failing {
			continue
		}
		events := known.update(listing, time.Now().UTC())
		if c.Changes && !started {
			con.note("Watching for heavy keys.")
			events, started = nil, true
		}
		for _, e := range events {
			if err := tell(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// listHeavy connects afresh each time, so that it outlasts any node.
func (c *watchCmd) listHeavy(ctx context.Context, app string) (*pb.ListHotKeysResponse, error) {
	api, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	return api.ListHotKeys(ctx, &pb.ListHotKeysRequest{App: app, By: pb.Measure_MEASURE_WRITES}) // any measure lists them all
}
