package main

import (
	"context"
	"fmt"

	"github.com/hotkey/hotkey/detector"
	"github.com/hotkey/hotkey/internal/rulesfile"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type rulesCmd struct {
	clusterFlags
	Get   rulesGetCmd   `cmd:"" help:"Print an app's rules as a file that 'rules apply' takes."`
	Apply rulesApplyCmd `cmd:"" help:"Replace an app's rules, and show the difference."`
}

type rulesGetCmd struct{}

func (*rulesGetCmd) Run(ctx context.Context, con console, flags *rulesCmd) error {
	api, app, err := flags.connectToApp(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	noteUnknownApp(ctx, con, api, app)
	current, err := api.GetRules(ctx, &pb.GetRulesRequest{App: app})
	if err != nil {
		return err
	}
	set := ruleSet{App: app, Version: current.GetVersion(), Rules: []*rule{}}
	if set.compiled, err = wire.DecodeRules(current.GetRules()); err != nil {
		return err
	}
	for _, r := range current.GetRules() {
		set.Rules = append(set.Rules, newRule(r))
	}
	return con.print(flags.JSON, set)
}

// ruleSet is a rules file, both as text and as JSON.
type ruleSet struct {
	App      string  `json:"app"`
	Version  uint64  `json:"version"`
	Rules    []*rule `json:"rules"`
	compiled *detector.Rules
}

func (s ruleSet) String() string {
	return rulesfile.Format(rulesfile.File{App: s.App, Version: &s.Version, Rules: s.compiled})
}

type rule struct {
	jsonKey
	Prefix         *string  `json:"prefix,omitempty"`
	PrefixBytes    []byte   `json:"prefix_bytes,omitempty"`
	Threshold      uint32   `json:"threshold"`
	Window         duration `json:"window"`
	Hold           duration `json:"hold"`
	Mode           string   `json:"mode"`
	Limit          string   `json:"limit,omitempty"`
	Burst          uint32   `json:"burst,omitempty"`
	WriteThreshold uint32   `json:"write_threshold,omitempty"`
	BytesThreshold uint64   `json:"bytes_threshold,omitempty"`
	selector       string
}

// newRule returns nil for nil.
func newRule(encoded *pb.Rule) *rule {
	if encoded == nil {
		return nil
	}
	decoded := wire.DecodeRule(encoded)
	r := &rule{
		jsonKey: keyOf(encoded), PrefixBytes: encoded.GetPrefixBytes(), selector: decoded.Selector(),
		Threshold: decoded.Threshold, Window: duration(decoded.Window), Hold: duration(decoded.Hold), Mode: decoded.Mode.String(),
		WriteThreshold: decoded.WriteThreshold, BytesThreshold: decoded.BytesThreshold,
	}
	if decoded.Key == "" && len(r.PrefixBytes) == 0 {
		r.Prefix = &decoded.Prefix
	}
	if decoded.Limit.Count > 0 {
		r.Limit, r.Burst = rulesfile.FormatLimit(decoded.Limit), decoded.Limit.Burst
	}
	return r
}

func (r *rule) String() string { return r.selector + ": " + r.settings() }

func (r *rule) settings() string {
	text := fmt.Sprintf("threshold %d, window %s, hold %s, mode %s", r.Threshold, r.Window, r.Hold, r.Mode)
	if r.Limit != "" {
		text += fmt.Sprintf(", limit %s, burst %d", r.Limit, r.Burst)
	}
	if r.WriteThreshold > 0 {
		text += fmt.Sprintf(", write_threshold %d", r.WriteThreshold)
	}
	if r.BytesThreshold > 0 {
		text += ", bytes_threshold " + rulesfile.FormatBytes(r.BytesThreshold)
	}
	return text
}
