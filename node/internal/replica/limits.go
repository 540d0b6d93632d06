package replica

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const (
	maxRecordBytes = 2 << 20
	maxStoredBytes = 32 << 20
)

// CheckRoom refuses a record that would take the replica past its limits.
func (r *Replica) CheckRoom(record *pb.Record, maxApps int) error {
	if !empty(record) && r.highestBallot(record.GetApp()) == 0 && max(len(r.records), len(r.reserved)) >= maxApps {
		return status.Errorf(codes.ResourceExhausted, "too many apps: at most %d can have rules or pins", maxApps)
	}
	total := size(record)
	if total > maxRecordBytes {
		return status.Errorf(codes.ResourceExhausted, "an app's rules and pins may take %d MiB, and these take %d bytes", maxRecordBytes>>20, total)
	}
	for app, other := range r.records {
		if app != record.GetApp() {
			total += size(other)
		}
	}
	if total > maxStoredBytes {
		return status.Errorf(codes.ResourceExhausted, "the rules and pins of all apps may take %d MiB together", maxStoredBytes>>20)
	}
	return nil
}

// size counts what the user wrote, so that a record that fits goes on fitting as voters are added.
func size(record *pb.Record) int {
	return proto.Size(&pb.Record{Rules: record.GetRules(), Pins: record.GetPins()})
}

func empty(record *pb.Record) bool { return record.GetRules() == nil && len(record.GetPins()) == 0 }
