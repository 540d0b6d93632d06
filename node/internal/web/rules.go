package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hotkey/hotkey/internal/rulesfile"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// rulesText is an app's rules as YAML, so that the page needs no parser of its own.
type rulesText struct {
	App  string `json:"app"`
	Text string `json:"text"`
	// Version is the one that Text was made from, unless Text names another.
	Version *uint64 `json:"version,string"`
	DryRun  bool    `json:"dryRun,omitempty"`
}

type rulesDifference struct {
	Version uint64       `json:"version,string"`
	Changes []ruleChange `json:"changes"`
}

// ruleChange has one rule as YAML. Before is empty if it is new, and After if it is removed.
type ruleChange struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

// decodeRulesText refuses unknown fields, or a misspelled dryRun would apply the rules.
func decodeRulesText(body []byte) (request rulesText, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&request)
	return request, invalid(err)
}

func (g gateway) getRulesFile(ctx context.Context, body []byte) ([]byte, error) {
	request, err := decodeRulesText(body)
	if err != nil {
		return nil, err
	}
	current, err := invoke(ctx, g, pb.HotKeyService_GetRules_FullMethodName, g.api.GetRules, &pb.GetRulesRequest{App: request.App})
	if err != nil {
		return nil, err
	}
	rules, err := wire.DecodeRules(current.GetRules())
	if err != nil {
		return nil, err
	}
	text := rulesfile.Format(rulesfile.File{App: request.App, Rules: rules})
	return json.Marshal(rulesText{App: request.App, Text: text, Version: new(current.GetVersion())})
}

func (g gateway) applyRulesFile(ctx context.Context, body []byte) ([]byte, error) {
	request, err := decodeRulesText(body)
	if err != nil {
		return nil, err
	}
	apply := func(request *pb.ApplyRulesRequest) (*pb.ApplyRulesResponse, error) {
		return invoke(ctx, g, pb.HotKeyService_ApplyRules_FullMethodName, g.api.ApplyRules, request)
	}
	// An empty dry run comes first, so that a stranger's YAML is never parsed.
	if _, err := apply(&pb.ApplyRulesRequest{App: request.App, DryRun: true}); err != nil {
		return nil, err
	}
	file, err := rulesfile.Parse("rules", strings.NewReader(request.Text))
	if err != nil {
		return nil, invalid(err)
	}
	if file.App != request.App {
		return nil, invalid(fmt.Errorf("these rules name app %s, but you are editing app %s", file.App, request.App))
	}
	applied, err := apply(&pb.ApplyRulesRequest{
		App: file.App, Rules: wire.EncodeRules(file.Rules), Version: cmp.Or(file.Version, request.Version), DryRun: request.DryRun,
	})
	if err != nil {
		return nil, err
	}
	difference := rulesDifference{Version: applied.GetVersion(), Changes: []ruleChange{}}
	for _, change := range applied.GetChanges() {
		difference.Changes = append(difference.Changes, ruleChange{formatRule(change.GetBefore()), formatRule(change.GetAfter())})
	}
	return json.Marshal(difference)
}

// formatRule returns the lines that a rule has in a file, or none for a nil rule.
func formatRule(rule *pb.Rule) string {
	if rule == nil {
		return ""
	}
	rules, _ := wire.DecodeRules([]*pb.Rule{rule}) // the node has just checked it
	_, lines, _ := strings.Cut(rulesfile.Format(rulesfile.File{Rules: rules}), "rules:\n")
	return lines
}
