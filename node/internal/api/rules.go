package api

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// GetRules returns the rules in force, and the pins that have not ended.
func (p *Public) GetRules(ctx context.Context, request *pb.GetRulesRequest) (*pb.GetRulesResponse, error) {
	if _, err := p.serving(request.GetApp()); err != nil {
		return nil, err
	}
	record := p.cluster.Read(ctx, request.GetApp())
	rules := p.cluster.RulesOf(request.GetApp(), record)
	return &pb.GetRulesResponse{
		Version: rules.GetVersion(), Rules: rules.GetRules(),
		Pins: slices.DeleteFunc(slices.Clone(record.GetPins()), ended),
	}, nil
}

// ApplyRules replaces an app's rules.
func (p *Public) ApplyRules(ctx context.Context, request *pb.ApplyRulesRequest) (*pb.ApplyRulesResponse, error) {
	app := request.GetApp()
	if _, err := p.serving(app); err != nil {
		return nil, err
	}
	compiled, err := wire.DecodeRules(request.GetRules())
	if err != nil {
		return nil, invalid(err)
	}
	rules := wire.EncodeRules(compiled)
	response := &pb.ApplyRulesResponse{}
	compare := func(record *pb.Record) error {
		current := p.cluster.RulesOf(app, record)
		if request.Version != nil && request.GetVersion() != current.GetVersion() {
			return status.Errorf(codes.Aborted, "stale version: these rules were made from version %d, and app %s is at version %d; get the rules again",
				request.GetVersion(), app, current.GetVersion())
		}
		response.Version, response.Changes = current.GetVersion(), difference(current.GetRules(), rules)
		return nil
	}
	if request.GetDryRun() {
		return response, compare(p.cluster.Read(ctx, app))
	}
	var proposed *pb.RuleSet
	err = p.cluster.Write(ctx, app, func(record *pb.Record) error {
		if proposed != nil && proto.Equal(proposed, record.GetRules()) {
			return nil // an earlier try of this write got through after all
		}
		if err := compare(record); err != nil {
			return err
		}
		response.Version++
		proposed = &pb.RuleSet{Version: response.GetVersion(), Rules: rules}
		record.Rules = proposed
		return nil
	})
	return response, err
}

func difference(before, after []*pb.Rule) (changes []*pb.RuleChange) {
	selector := func(rule *pb.Rule) string { return wire.DecodeRule(rule).Selector() }
	unmatched := map[string]*pb.Rule{}
	for _, rule := range before {
		unmatched[selector(rule)] = rule
	}
	for _, rule := range after {
		if old := unmatched[selector(rule)]; !proto.Equal(old, rule) {
			changes = append(changes, &pb.RuleChange{Before: old, After: rule})
		}
		delete(unmatched, selector(rule))
	}
	for _, rule := range before {
		if unmatched[selector(rule)] != nil {
			changes = append(changes, &pb.RuleChange{Before: rule})
		}
	}
	return changes
}
