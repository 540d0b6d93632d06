package wire

import (
	"fmt"

	"github.com/hotkey/hotkey/internal/lease"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// EncodeEntries converts roster entries to their wire form.
func EncodeEntries(entries []lease.Entry) []*pb.RosterEntry {
	encoded := make([]*pb.RosterEntry, len(entries))
	for i, e := range entries {
		encoded[i] = &pb.RosterEntry{
			Id: e.ID, Name: e.Name, Generation: e.Generation, Retired: e.Retired,
			Address: e.Address, GossipAddress: e.GossipAddress,
		}
	}
	return encoded
}

// DecodeRoster converts roster entries from their wire form.
func DecodeRoster(encoded []*pb.RosterEntry) lease.Roster {
	roster := make(lease.Roster, len(encoded))
	for _, e := range encoded {
		roster[e.GetId()] = lease.Entry{
			ID: e.GetId(), Name: e.GetName(), Generation: e.GetGeneration(), Retired: e.GetRetired(),
			Address: e.GetAddress(), GossipAddress: e.GetGossipAddress(),
		}
	}
	return roster
}

// EncodeView converts a view to its wire form.
func EncodeView(view *lease.View) *pb.View {
	return &pb.View{Nodes: EncodeEntries(view.Nodes), Owners: view.Owners, Partitions: view.Table, Protocol: Protocol}
}

// DecodeView converts and checks a view.
func DecodeView(encoded *pb.View) (*lease.View, error) {
	view := &lease.View{
		Nodes:  DecodeRoster(encoded.GetNodes()).Active(),
		Owners: encoded.GetOwners(),
		Table:  encoded.GetPartitions(),
	}
	if err := view.Table.Check(len(view.Owners)); err != nil {
		return nil, fmt.Errorf("malformed view: %w", err)
	}
	return view, nil
}
