package main

import (
	"context"
	"fmt"

	"github.com/hotkey/hotkey/internal/show"
	"github.com/hotkey/hotkey/internal/wire"
	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

type explainCmd struct {
	clusterFlags
	Key string `arg:"" help:"The key."`
}

func (c *explainCmd) Run(ctx context.Context, con console) error {
	api, app, err := c.connectToApp(ctx)
	if err != nil {
		return err
	}
	defer api.Close()
	request := &pb.ExplainRequest{App: app}
	request.Key, request.KeyBytes = wire.Twin(c.Key)
	answer, err := api.Explain(ctx, request)
	if err != nil {
		return err
	}
	return con.print(c.JSON, explanation{
		App: app, keyCount: newKeyCount(answer.GetKey()), Hot: answer.GetHot(), Reason: answer.GetReason(),
		Rule: newRule(answer.GetRule()), BuiltIn: answer.GetBuiltIn(), Partition: answer.GetPartition(), Evicting: answer.GetEvicting(),
	})
}

type explanation struct {
	App string `json:"app"`
	keyCount
	Hot       bool   `json:"hot"`
	Reason    string `json:"reason"`
	Rule      *rule  `json:"rule"`
	BuiltIn   bool   `json:"built_in"`
	Partition uint32 `json:"partition"`
	Evicting  bool   `json:"evicting"`
}

func (e explanation) String() string {
	state, rule := "not hot", e.Rule.String()
	if e.Hot {
		state = "hot"
	}
	if e.BuiltIn {
		rule = "built-in: " + e.Rule.settings()
	}
	return table(
		"Key\t"+show.Key(e.raw()),
		"App\t"+e.App,
		"State\t"+state,
		"Why\t"+e.Reason,
		fmt.Sprintf("Count\t%d in the last %s, now %.0f a second", e.Count, e.Window, e.Rate),
		"Rule\t"+rule,
		fmt.Sprintf("Owner\t%s, partition %d", e.Owner, e.Partition),
	)
}
