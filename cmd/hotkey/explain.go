package main

import (
	"context"
	"fmt"
	"strings"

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
		App: app, keyCount: newKeyCount(answer.GetKey()), Hot: answer.GetHot(), Reason: answer.GetReason(), WrittenTooOften: answer.GetWrittenTooOften(),
		Rule: newRule(answer.GetRule()), BuiltIn: answer.GetBuiltIn(), Partition: answer.GetPartition(), Evicting: answer.GetEvicting(),
	})
}

type explanation struct {
	App string `json:"app"`
	keyCount
	Hot             bool   `json:"hot"`
	Reason          string `json:"reason"`
	Rule            *rule  `json:"rule"`
	BuiltIn         bool   `json:"built_in"`
	Partition       uint32 `json:"partition"`
	Evicting        bool   `json:"evicting"`
	WrittenTooOften bool   `json:"written_too_often"`
}

func (e explanation) String() string {
	state, rule := "not hot", e.Rule.String()
	if e.Hot {
		state = "hot"
	} else if len(e.Reached) > 0 {
		state = "not hot, but heavy by " + strings.Join(e.Reached, " and ")
	}
	if e.BuiltIn {
		rule = "built-in: " + e.Rule.settings()
	}
	rows := []string{
		"Key\t" + show.Key(e.raw()),
		"App\t" + e.App,
		"State\t" + state,
		"Why\t" + e.Reason,
		fmt.Sprintf("Count\t%d reads in the last %s, now %s a second", e.Count, e.Window, show.Rate(e.Rate)),
		fmt.Sprintf("Writes\t%d in the last %s, now %s a second", e.Writes, e.Window, show.Rate(e.WriteRate)),
	}
	if e.Size > 0 {
		rows = append(rows, fmt.Sprintf("Size\t%s; %s read in the last %s, now %s a second", byteSize(e.Size), byteSize(e.Bytes), e.Window, byteSize(e.ByteRate)))
	}
	if e.limited != nil {
		rows = append(rows, fmt.Sprintf("Limit\t%s; now admits %s and refuses %s a second", e.Limit, show.Rate(e.AdmittedRate), show.Rate(e.RefusedRate)))
	}
	rows = append(rows, "Rule\t"+rule, fmt.Sprintf("Owner\t%s, partition %d", e.Owner, e.Partition))
	if e.WrittenTooOften {
		rows = append(rows, "Advice\tEach write drops every copy. Write it less often, split off the part that changes, or give it a rule with mode observe.")
	}
	return table(rows...)
}
