package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const maxPins = 10_000

var errTooManyPins = status.Errorf(codes.ResourceExhausted, "too many pins: an app has at most %d", maxPins)

// Pin pins keys, replacing any pins that they have.
func (p *Public) Pin(ctx context.Context, request *pb.PinRequest) (*pb.PinResponse, error) {
	keys, err := p.pinKeys(request.GetApp(), request.GetKeys(), request.GetKeysBytes())
	if err != nil {
		return nil, err
	}
	start, end, err := pinPeriod(request)
	if err != nil {
		return nil, invalid(err)
	}
	pins := make([]*pb.KeyPin, len(keys))
	for i, key := range keys {
		pins[i] = &pb.KeyPin{Start: start, End: end, Immediate: request.GetStart() == nil}
		pins[i].Key, pins[i].KeyBytes = wire.Twin(key)
	}
	err = p.cluster.Write(ctx, request.GetApp(), func(record *pb.Record) error {
		removePins(record, keys)
		if record.Pins = append(record.Pins, pins...); len(record.GetPins()) > maxPins {
			return errTooManyPins
		}
		return nil
	})
	return &pb.PinResponse{Pins: pins}, err
}

// Unpin removes the pins of keys.
func (p *Public) Unpin(ctx context.Context, request *pb.UnpinRequest) (*pb.UnpinResponse, error) {
	keys, err := p.pinKeys(request.GetApp(), request.GetKeys(), request.GetKeysBytes())
	if err != nil {
		return nil, err
	}
	if _, err := p.Apps.find(ctx, request.GetApp()); err != nil {
		return nil, err
	}
	removed := 0
	err = p.cluster.Write(ctx, request.GetApp(), func(record *pb.Record) error {
		removed = max(removed, removePins(record, keys))
		return nil
	})
	return &pb.UnpinResponse{Removed: uint32(removed)}, err
}

// pinKeys checks a request, and returns its keys sorted and without repeats.
func (p *Public) pinKeys(app string, texts []string, raws [][]byte) ([]string, error) {
	if _, err := p.serving(app); err != nil {
		return nil, err
	}
	keys := joinTwins(texts, raws)
	if len(keys) == 0 {
		return nil, invalid(errors.New("there is no key"))
	}
	if err := wire.CheckKeys(keys); err != nil {
		return nil, invalid(err)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func pinPeriod(request *pb.PinRequest) (start, end *timestamppb.Timestamp, err error) {
	if start = request.GetStart(); start == nil {
		start = timestamppb.Now()
	}
	if err := start.CheckValid(); err != nil || request.GetDuration() == nil {
		return start, nil, err
	}
	duration := request.GetDuration().AsDuration()
	end = timestamppb.New(start.AsTime().Add(duration))
	switch {
	case duration <= 0:
		return nil, nil, fmt.Errorf("the duration is %v; it must be more than zero", duration)
	case end.AsTime().Before(time.Now()):
		return nil, nil, fmt.Errorf("the pin would have ended at %s, which is past", end.AsTime().Format(time.RFC3339))
	}
	return start, end, end.CheckValid()
}

func ended(pin *pb.KeyPin) bool {
	return pin.GetEnd() != nil && pin.GetEnd().AsTime().Before(time.Now())
}

// removePins clears out the pins that have ended, then removes and counts those of the sorted keys.
func removePins(record *pb.Record, keys []string) int {
	current := slices.DeleteFunc(record.GetPins(), ended)
	record.Pins = slices.DeleteFunc(current, func(pin *pb.KeyPin) bool {
		_, found := slices.BinarySearch(keys, wire.Key(pin))
		return found
	})
	return len(current) - len(record.GetPins())
}
